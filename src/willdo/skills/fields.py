"""A skill's files from the fields that a model writes."""

import re

from willdo.core.errors import InvalidInput
from willdo.core.values import JsonObject
from willdo.skills.folder import HANDLER, MANIFEST, TESTS, Files
from willdo.skills.manifest import read_manifest, write_manifest
from willdo.skills.signature import functions_of
from willdo.skills.skill import HOSTS_KEY, TOOLS_KEY, declarations, tidy

_CODE_FILES = {"code": HANDLER, "tests": TESTS}
_PERMISSIONS = {"tools": TOOLS_KEY, "hosts": HOSTS_KEY}
_FENCED = re.compile(r"\s*```\w*\n(.*)```\s*", re.DOTALL)


def with_fields(base: Files, fields: JsonObject) -> Files:
    """What is left out stays as it is, and empty code is removed."""
    code = {path: _unfenced(fields[field]) for field, path in _CODE_FILES.items() if field in fields}
    files = base | tidy({MANIFEST: _manifest(base.get(MANIFEST), fields)} | code)
    return {path: text for path, text in files.items() if path not in code or text.strip()}


def check_complete(base: Files, files: Files) -> None:
    """A skill must do something, and code that a model wrote or changed must be tested."""
    if files == base:
        raise InvalidInput("That changes nothing. Send the fields that should differ.")
    if HANDLER not in files:
        if not read_manifest(files[MANIFEST])[1]:
            raise InvalidInput("Send `code` and `tests`, or `instructions` for a skill that needs no code.")
    elif any(files.get(path) != base.get(path) for path in (HANDLER, TESTS)) and not _is_tested(files):
        raise InvalidInput("Send `tests`: a function `test_...` that calls `run(...)` and asserts something.")


def _manifest(earlier: str | None, fields: JsonObject) -> str:
    """Its text stays as its author wrote it unless a field in it changes."""
    front, instructions = read_manifest(earlier) if earlier else ({}, "")
    new = _front_matter(front, fields), fields.get("instructions", instructions)
    return earlier if earlier and new == (front, instructions) else write_manifest(*new)


def _front_matter(earlier: JsonObject, fields: JsonObject) -> JsonObject:
    front = {key: value for key, value in earlier.items() if key != "metadata"}
    front |= {key: fields[key] for key in ("name", "description") if key in fields}
    permissions = {key: " ".join(fields[field]) for field, key in _PERMISSIONS.items() if field in fields}
    if metadata := {key: value for key, value in (declarations(earlier) | permissions).items() if value}:
        front["metadata"] = metadata
    return front


def _is_tested(files: Files) -> bool:
    tests = files.get(TESTS, "")
    has_test = any(name.startswith("test") for name in functions_of(tests, TESTS))
    return has_test and "run(" in tests and "assert" in tests


def _unfenced(code: str) -> str:
    return fenced[1] if (fenced := _FENCED.fullmatch(code)) else code
