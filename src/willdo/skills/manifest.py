"""`SKILL.md`: YAML front matter, then instructions."""

import json
import re
from typing import Any

from willdo.core.errors import InvalidInput
from willdo.core.values import JsonObject, shorten

_FRONT_CHARACTERS = 20_000
_FENCE = re.compile(r"^---+[^\S\n]*$", re.MULTILINE)
_PLAIN_VALUE = re.compile(r"^([\w-]+):[ \t]+([^\s\"'|>].*(?:\n[ \t]+\S.*)*)$", re.MULTILINE)


def read_manifest(text: str) -> tuple[JsonObject, str]:
    before, *rest = _FENCE.split(text.lstrip(), maxsplit=2)
    if before or len(rest) < 2 or len(rest[0]) > _FRONT_CHARACTERS:
        raise InvalidInput("SKILL.md must start with `name:` and `description:` between two lines of `---`.")
    front = _fields(rest[0])
    return {key.lower(): value for key, value in front.items()}, rest[1].strip()


def write_manifest(front: JsonObject, instructions: str) -> str:
    import yaml

    fields = yaml.safe_dump(front, sort_keys=False, allow_unicode=True, width=_FRONT_CHARACTERS)
    return f"---\n{fields}---\n\n{instructions}".rstrip() + "\n"


def _fields(text: str) -> JsonObject:
    import yaml

    try:
        try:
            fields = _load(text)
        except yaml.YAMLError:
            # `description: Use when: ...` is not YAML, and yet many published skills have it.
            fields = _load(_PLAIN_VALUE.sub(lambda line: f"{line[1]}: {_quoted(line[2])}", text))
    except (yaml.YAMLError, RecursionError) as error:
        cause = shorten(" ".join(str(error).split()), 300).replace('in "<unicode string>", ', "at ")
        raise InvalidInput(f"The front matter of SKILL.md is not YAML: {cause}") from None
    if not isinstance(fields, dict):
        raise InvalidInput("The front matter of SKILL.md must be lines such as `name: word-count`.")
    return fields


def _load(text: str) -> Any:
    import yaml

    # This loader makes only text, lists and maps, so `name: 2048` and `version: 1.10` stay as typed.
    return yaml.load(text, yaml.BaseLoader)


def _quoted(value: str) -> str:
    return json.dumps(" ".join(value.split()), ensure_ascii=False)
