"""What a skill's files mean."""

import re
from typing import Any
from unicodedata import normalize

from willdo.core.errors import InvalidInput, TooLarge
from willdo.core.values import JsonObject, Record, shorten
from willdo.skills.folder import HANDLER, MANIFEST, TESTS, Files, check_size
from willdo.skills.manifest import read_manifest
from willdo.skills.signature import parameters_of
from willdo.tools.catalogue import wire_form
from willdo.tools.web import FETCH

TOOLS_KEY = "willdo-tools"
HOSTS_KEY = "willdo-hosts"
ANY_HOST = "*"
CODE_CHARACTERS = 100_000
_DESCRIPTION_CHARACTERS = 1_024
_NAME = re.compile(r"(?=.{1,64}$)[^\W_]+(-[^\W_]+)*")
_TOOL = re.compile(r"[\w./-]{1,200}")
_HOST = re.compile(r"\*|(\*\.)?[\w.-]{1,253}(:\d{1,5})?", re.ASCII)


class Skill(Record):
    name: str
    description: str
    tools: tuple[str, ...] = ()
    """All that its code may call."""
    hosts: tuple[str, ...] = ()
    """All that its code may fetch from."""
    code: str | None = None
    parameters: JsonObject | None = None

    @property
    def tool_name(self) -> str:
        return f"skill.{self.name.replace('-', '_')}"


def read_skill(files: Files, folder_name: str = "") -> Skill:
    _check_files(files)
    front, _ = read_manifest(files[MANIFEST])
    declared = declarations(front)
    code = files.get(HANDLER)
    skill = Skill(
        name=skill_name(_text(front, "name") or folder_name),
        description=shorten(" ".join(_text(front, "description").split()), _DESCRIPTION_CHARACTERS),
        tools=_names(declared, TOOLS_KEY, _TOOL, "web.fetch"),
        hosts=_names(declared, HOSTS_KEY, _HOST, "api.example.org"),
        code=code,
        parameters=None if code is None else parameters_of(code),
    )
    if not skill.description:
        raise InvalidInput("SKILL.md has no `description:`. Say what the skill does, and when to use it.")
    _check_permissions(skill)
    return skill


def skill_name(typed: str) -> str:
    """`Word Count` and `skill.word_count` are `word-count`."""
    name = re.sub(r"[\s_-]+", "-", re.sub(r"^skill(\.|__)", "", normalize("NFKC", typed).strip().lower()))
    if not _NAME.fullmatch(name):
        raise InvalidInput(
            f"{shorten(typed, 70)!r} cannot be a skill's name. Use up to 64 letters, digits and hyphens."
        )
    return name


def tidy(files: Files) -> Files:
    """As a text editor would show them, which is what the person reviews."""
    return {path: re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff")) for path, text in files.items()}


def declarations(front: JsonObject) -> JsonObject:
    metadata = front.get("metadata")
    return {key.lower(): value for key, value in metadata.items()} if isinstance(metadata, dict) else {}


def _check_files(files: Files) -> None:
    check_size(files)
    if MANIFEST not in files:
        raise InvalidInput(f"A skill needs a {MANIFEST}.")
    if any(len(files.get(name, "")) > CODE_CHARACTERS for name in (HANDLER, TESTS)):
        raise TooLarge(
            f"{HANDLER} and {TESTS} can have {CODE_CHARACTERS:,} characters each. Split the skill."
        )
    if any(re.search("[\ud800-\udfff]", path + text) for path, text in files.items()):
        raise InvalidInput("A file of the skill holds half of a character. Save it as UTF-8.")


def _check_permissions(skill: Skill) -> None:
    called = [wire_form(tool) for tool in skill.tools]
    if any(tool.startswith("skill__") for tool in called):
        raise InvalidInput("A skill cannot call a skill. Use a plan to join them.")
    if wire_form(FETCH) in called and not skill.hosts:
        raise InvalidInput(f"A skill that uses {FETCH} must declare its hosts (`{HOSTS_KEY}` in `metadata`).")


def _text(front: JsonObject, key: str) -> str:
    if not isinstance(value := front.get(key, ""), str):
        raise InvalidInput(f"`{key}:` in SKILL.md must be text. Put it in quotes.")
    return value.encode(errors="replace").decode()


def _names(declared: JsonObject, key: str, form: re.Pattern[str], example: str) -> tuple[str, ...]:
    written: Any = declared.get(key, "")
    names = written.replace(",", " ").split() if isinstance(written, str) else written
    if not isinstance(names, list) or not all(isinstance(one, str) and form.fullmatch(one) for one in names):
        raise InvalidInput(f"`{key}` must be whole names such as {example}, with spaces between them.")
    return tuple(dict.fromkeys(names))
