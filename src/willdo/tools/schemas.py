"""Tools' JSON Schemas, put in the form that validators and model endpoints accept."""

import json
import re
from collections.abc import Iterable, Iterator
from copy import deepcopy
from functools import lru_cache
from typing import TYPE_CHECKING

from willdo.core.errors import InvalidInput
from willdo.core.limits import check_nesting
from willdo.core.values import Json, JsonObject, shorten

if TYPE_CHECKING:
    from jsonschema.protocols import Validator

TEXT = {"type": "string"}
_HOLD_NAMED_SCHEMAS = ("properties", "patternProperties", "$defs", "definitions")
_HOLD_SCHEMAS = ("items", "prefixItems", "additionalProperties", "anyOf", "oneOf", "allOf", "not")


def normalise_schema(written: Json) -> JsonObject:
    """A copy of a tool's parameters with the usual slips mended. `InvalidInput` says why it cannot serve."""
    written = written or {}
    if not isinstance(written, dict) or written.get("type", "object") != "object":
        raise InvalidInput("Its schema does not describe an object.")
    return usable_schema(written | {"type": "object", "properties": written.get("properties") or {}})


def usable_schema(written: Json) -> JsonObject:
    """The same for a value of any type, as a tool's output may be."""
    check_nesting(written, "Its schema")
    if not isinstance(schema := deepcopy(written), dict):
        raise InvalidInput("Its schema is not an object.")
    for part in subschemas(schema):
        _mend(part)
    _check(schema)
    for part in subschemas(schema):
        if isinstance(reference := part.get("$ref"), str) and _target(reference, schema) is None:
            raise InvalidInput(f"Its schema refers to {shorten(reference, 100)}, which is not part of it.")
    return schema


def object_of(properties: JsonObject, required: Iterable[str] = ()) -> JsonObject:
    names = list(required)
    return {"type": "object", "properties": properties} | ({"required": names} if names else {})


def list_of(items: JsonObject) -> JsonObject:
    return {"type": "array", "items": items}


def validator(schema: JsonObject) -> "Validator":
    return _validator(json.dumps(schema))


def subschemas(schema: Json) -> Iterator[JsonObject]:
    """The schema and each one inside it, without following references."""
    if isinstance(schema, list):
        for item in schema:
            yield from subschemas(item)
    elif isinstance(schema, dict):
        yield schema
        for keyword in _HOLD_SCHEMAS:
            yield from subschemas(schema.get(keyword))
        for keyword in _HOLD_NAMED_SCHEMAS:
            if isinstance(named := schema.get(keyword), dict):
                yield from subschemas(list(named.values()))


def alternatives(schema: Json, root: JsonObject) -> list[JsonObject]:
    """The schemas that a value may be held to, through references, `anyOf` and the like."""
    found: list[JsonObject] = []
    pending = [schema]
    while pending:
        part = pending.pop(0)
        if isinstance(part, dict) and not any(part is seen for seen in found):
            found.append(part)
            pending += [one for keyword in ("anyOf", "oneOf", "allOf") for one in part.get(keyword, ())]
            pending += [_target(part["$ref"], root)] if "$ref" in part else []
    return found


def types_of(schema: JsonObject) -> list[str]:
    kind = schema.get("type", [])
    return kind if isinstance(kind, list) else [kind]


def _mend(part: JsonObject) -> None:
    if "array" in types_of(part):
        part.setdefault("items", {})
    if "required" in part and (part["required"] is None or isinstance(part["required"], bool)):
        del part["required"]
    if isinstance(pattern := part.get("pattern"), str):
        try:
            re.compile(pattern)
        except re.error:
            # Sound in JavaScript, such as \p{L}. The server still checks it.
            del part["pattern"]


def _check(schema: JsonObject) -> None:
    from jsonschema import SchemaError

    try:
        _dialect(schema).check_schema(schema)
    except SchemaError as error:
        place = ".".join(map(str, error.absolute_path))
        raise InvalidInput(f"Its schema is invalid at {place}: {shorten(error.message, 200)}.") from None


def _target(reference: str, root: JsonObject) -> Json:
    from referencing import Registry
    from referencing.exceptions import Unresolvable
    from referencing.jsonschema import DRAFT202012

    try:
        return Registry().resolver_with_root(DRAFT202012.create_resource(root)).lookup(reference).contents
    except (Unresolvable, ValueError, TypeError, AttributeError):
        return None


def _dialect(schema: JsonObject) -> "type[Validator]":
    from jsonschema import Draft7Validator, Draft202012Validator, validators

    has_old_tuples = any(isinstance(part.get("items"), list) for part in subschemas(schema))
    likely = Draft7Validator if has_old_tuples else Draft202012Validator
    return validators.validator_for(schema, likely) if isinstance(schema.get("$schema"), str) else likely


@lru_cache(maxsize=1024)
def _validator(text: str) -> "Validator":
    from referencing import Registry

    schema = json.loads(text)
    # An empty registry, since the default one would fetch a remote `$ref`.
    return _dialect(schema)(schema, registry=Registry())
