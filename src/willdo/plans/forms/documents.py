"""Plans as JSON and YAML. Both refuse a key given twice, which would silently drop an argument."""

import json
import re
from functools import cache
from typing import Any

from willdo.core.errors import InvalidInput
from willdo.core.values import Json, JsonObject, shorten

# YAML 1.1 reads 10:30 as 630, NO as false, 007 as 7 and 2027-01-01 as a date. Only JSON's scalars are kept.
_SCALARS = {
    "null": r"~|null|Null|NULL|",
    "bool": r"true|True|TRUE|false|False|FALSE",
    "int": r"-?(?:0|[1-9][0-9]*)",
    "float": r"-?(?:0|[1-9][0-9]*)\.[0-9]+(?:[eE][-+]?[0-9]+)?",
    "merge": r"<<",
}


def read_json(text: str, start: int, repair: bool) -> Json:
    start += len(text[start:]) - len(text[start:].lstrip())
    try:
        data, end = json.JSONDecoder(object_pairs_hook=_without_repeats).raw_decode(text, start)
    except json.JSONDecodeError as error:
        if not repair:
            cause = f"line {error.lineno}, column {error.colno}: {error.msg.lower()}"
            raise InvalidInput(f"{cause}. Mend the JSON there.") from None
        import json_repair

        return json_repair.loads(text[start:].partition("\n```")[0])
    except InvalidInput:
        raise
    except ValueError:
        raise InvalidInput("a number has too many digits. Write it in quotes.") from None
    if text[end:].lstrip().startswith(("{", "[", ",", '"')):
        line = text.count("\n", 0, end) + 1
        raise InvalidInput(f"line {line}: more JSON follows the plan's end. Put every step in one list.")
    return data


def read_yaml(text: str, start: int) -> Json:
    """`start` is where the steps begin. What stands before may be prose."""
    try:
        return _load_yaml(text)
    except InvalidInput:
        if not text[:start].strip():
            raise
        return _load_yaml("\n" * text.count("\n", 0, start) + text[start:])


def _load_yaml(text: str) -> Json:
    import yaml

    try:
        data = yaml.load(text, _loader())
    except yaml.MarkedYAMLError as error:
        place = f"line {mark.line + 1}, column {mark.column + 1}: " if (mark := error.problem_mark) else ""
        odd_spaces = "\t" in text or "\xa0" in text
        mend = (
            "Space it with plain spaces" if odd_spaces else "Text that holds a colon or braces needs quotes"
        )
        raise InvalidInput(f"{place}{error.problem}. Mend the YAML there. {mend}.") from None
    except (yaml.YAMLError, ValueError, KeyError, AttributeError) as error:
        raise InvalidInput(f"this is not valid YAML: {shorten(str(error), 200)}") from None
    if isinstance(data, dict):
        # "Here is the plan:" before the steps reads as a key.
        data = {key: value for key, value in data.items() if value is not None or " " not in key}
    return data


def _without_repeats(pairs: list[tuple[str, Json]]) -> JsonObject:
    fields: JsonObject = {}
    for key, value in pairs:
        if key in fields:
            raise InvalidInput(f"the key {shorten(key, 50)!r} is given twice in one object. Keep one.")
        fields[key] = value
    return fields


@cache
def _loader() -> Any:
    import yaml

    class Loader(yaml.SafeLoader):
        def construct_mapping(self, node: Any, deep: bool = False) -> Any:
            seen = set()
            for key, _ in node.value:
                if str(key.value) in seen:
                    problem = f"the key {shorten(str(key.value), 50)!r} is given twice"
                    raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
                seen.add(str(key.value))
            return {str(key): value for key, value in super().construct_mapping(node, deep).items()}

        def flatten_mapping(self, node: Any) -> None:
            # Merges of merges would otherwise double in size at each level.
            super().flatten_mapping(node)
            node.value = list({str(key.value): (key, value) for key, value in node.value}.values())

    loader: Any = Loader
    loader.yaml_implicit_resolvers = {}
    for kind, pattern in _SCALARS.items():
        loader.add_implicit_resolver(f"tag:yaml.org,2002:{kind}", re.compile(f"(?:{pattern})$"), None)
    return loader
