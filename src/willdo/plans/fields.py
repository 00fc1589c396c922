"""A model's references against the fields that each tool says it returns."""

import re
from collections.abc import Mapping
from difflib import get_close_matches

from willdo.core.values import Json, JsonObject
from willdo.plans.check import types_taken
from willdo.plans.plan import Step
from willdo.plans.references import Reference, alone, map_references, quoted
from willdo.tools.schemas import types_of
from willdo.tools.tool import Effect, Tool

Sources = Mapping[str, tuple[Step, Tool | None]]

_PATH = re.compile(r"(\w+)\.(\w+)((?:[.\[ ].*)?)", re.DOTALL)


def mend_fields(step: Step, tool: Tool | None, sources: Sources) -> tuple[Step, list[str]]:
    """The step with the fields that it must have meant, and a sentence for each that is still in doubt."""
    may_guess = step.tool is None or (tool is not None and tool.effect is Effect.READ_ONLY)
    doubts: list[str] = []

    def mended(reference: Reference) -> Reference:
        reference = _into_only_list(reference, sources)
        path = _PATH.fullmatch(reference.expression)
        if not path or not (fields := _fields(path[1], sources)) or path[2] in fields:
            return reference
        meant = _meant(path[2], fields)
        if meant and may_guess:
            return Reference(f"{path[1]}.{quoted(meant)}{path[3]}")
        doubts.append(f"{path[1]} has no field {path[2]}. Its fields are {', '.join(fields)}.")
        return reference

    step = step.with_values(lambda value: map_references(value, mended))
    if (items := alone(step.for_each)) and len(fields := _fields(items.expression, sources)) == 1:
        step = step.changed(for_each=str(Reference(f"{items.expression}.{quoted(*fields)}")))
    if tool and step.args:
        step = step.changed(
            args={name: _unwrapped(name, step.args[name], tool, sources) for name in step.args}
        )
    return step, doubts


def _fields(id: str, sources: Sources) -> JsonObject:
    step, tool = sources.get(id, (None, None))
    if not step or not tool or not tool.output or step.for_each is not None:
        return {}
    return {} if tool.output.get("additionalProperties") else dict(tool.output.get("properties", {}))


def _into_only_list(reference: Reference, sources: Sources) -> Reference:
    """`found[0]`, where `found` is an object that holds one list and nothing else."""
    id, bracket, rest = reference.expression.partition("[")
    fields = _fields(id, sources)
    if bracket and len(fields) == 1 and _is_list(*fields.values()):
        return Reference(f"{id}.{quoted(*fields)}[{rest}")
    return reference


def _is_list(schema: Json) -> bool:
    return isinstance(schema, dict) and "array" in types_of(schema)


def _meant(written: str, fields: JsonObject) -> str | None:
    near = list(fields) if len(fields) == 1 else get_close_matches(written[:200], fields, n=2, cutoff=0.8)
    return near[0] if len(near) == 1 else None


def _unwrapped(name: str, value: Json, tool: Tool, sources: Sources) -> Json:
    """A whole result given where no object fits stands for its only field."""
    whole = alone(value)
    fields = _fields(whole.expression, sources) if whole else {}
    takes = types_taken(tool, name)
    if not whole or len(fields) != 1 or not takes or "object" in takes:
        return value
    return str(Reference(f"{whole.expression}.{quoted(*fields)}"))
