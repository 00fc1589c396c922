"""The one type that every form of a plan becomes."""

import json
from collections.abc import Callable, Mapping
from difflib import get_close_matches
from typing import Any, Self

from pydantic import ConfigDict, ValidationError, field_validator, model_validator

from willdo.core.errors import InvalidInput, TooLarge
from willdo.core.limits import PLAN_BYTES, PLAN_STEPS, check_nesting
from willdo.core.values import Json, JsonObject, Record, shorten
from willdo.plans.references import ITEM, names_in
from willdo.plans.size import check_size


class Step(Record):
    model_config = ConfigDict(extra="forbid", coerce_numbers_to_str=True)

    id: str
    tool: str | None = None
    task: str | None = None
    """What the model is to do: fill the arguments where there are none, or reason where there is no tool."""
    for_each: str | list[Json] | None = None
    positional: tuple[Json, ...] = ()
    """Arguments without names. The check, which knows the tool, moves them into `args`."""
    args: JsonObject | None = None
    after: tuple[str, ...] = ()
    when: str | None = None
    expect: str | None = None

    @property
    def needs_model(self) -> bool:
        return self.tool is None or self.args is None

    @property
    def values(self) -> JsonObject:
        """The fields that may hold references."""
        return {name: getattr(self, name) for name in ("for_each", "positional", "args", "task", "when")}

    def needs(self) -> tuple[str, ...]:
        """The steps and variables that must exist before it starts."""
        read = [name for name in names_in(self.values) if name != ITEM or self.for_each is None]
        return tuple(dict.fromkeys([*read, *self.after]))

    def changed(self, **fields: Json) -> "Step":
        return Step.model_validate({**dict(self), **fields})

    def with_values(self, change: Callable[[Json], Json]) -> "Step":
        return self.changed(**{name: change(value) for name, value in self.values.items()})

    def line(self) -> str:
        from willdo.plans.forms.printing import print_step

        return print_step(self)

    @model_validator(mode="before")
    @classmethod
    def _as_people_write_it(cls, written: Any) -> Any:
        if not isinstance(written, dict):
            return written
        fields = {name: value for name, value in _lower_keys(written).items() if value not in (None, "")}
        if fields.get("tool") and (fields.get("positional") or not fields.get("task")):
            fields.setdefault("args", {})
        if isinstance(fields.get("after"), str | int):
            fields["after"] = [fields["after"]]
        if isinstance(fields.get("when"), bool):
            fields["when"] = f"${{`{json.dumps(fields['when'])}`}}"
        return fields

    @field_validator("after")
    @classmethod
    def _each_once(cls, ids: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(dict.fromkeys(ids))

    @field_validator("id", "tool")
    @classmethod
    def _trimmed(cls, name: str) -> str:
        return name.strip()


class Plan(Record):
    model_config = ConfigDict(extra="forbid")

    steps: tuple[Step, ...]

    @classmethod
    def from_json(cls, data: Json) -> Self:
        """From `{"steps": [...]}` or the bare list. `InvalidInput` names each step and field at fault."""
        check_size(data, PLAN_BYTES, "The plan")
        check_nesting(data, "The plan")
        data = _lower_keys(data) if isinstance(data, dict) else {"steps": data}
        if not isinstance(steps := data.get("steps"), list):
            raise InvalidInput('A plan is a list of steps, as in {"steps": [{"id": "now", "tool": "..."}]}.')
        if len(steps) > PLAN_STEPS:
            raise TooLarge(f"The plan has {len(steps):,} steps, and the limit is {PLAN_STEPS:,}. Split it.")
        try:
            json.dumps(steps, allow_nan=False, ensure_ascii=False).encode()
            return cls.model_validate({key: data[key] for key in data if key not in _NOTES})
        except ValidationError as error:
            raise InvalidInput("\n".join(_explain(fault, steps) for fault in error.errors()[:20])) from None
        except (TypeError, ValueError):
            raise InvalidInput("The plan holds a value that JSON cannot, such as NaN. Remove it.") from None

    def to_json(self) -> JsonObject:
        return self.model_dump(mode="json", exclude_defaults=True)

    def lines(self) -> str:
        """Call lines that read back as this plan."""
        return "\n".join(step.line() for step in self.steps)


_NOTES = ("name", "title", "description")
_SHAPES = {
    "args": "an object of argument names and values",
    "after": "a list of step ids",
    "positional": "a list",
    "for_each": "a list, or a reference to one",
}


def _lower_keys(fields: dict[Any, Json]) -> JsonObject:
    """A key typed twice keeps its case, and so is refused."""
    lowered = {str(key).strip().lower(): value for key, value in fields.items()}
    return lowered if len(lowered) == len(fields) else fields


def _explain(fault: Mapping[str, Any], steps: list[Json]) -> str:
    place = fault["loc"]
    if len(place) == 1:
        return f"{shorten(str(place[0]), 50)!r} is not part of a plan. Put everything under steps."
    step = steps[place[1]]
    if not isinstance(step, dict):
        return f"Step {place[1] + 1} must be an object with an id, and a tool or a task."
    where = f"Step {place[1] + 1}" + (f" ({shorten(str(step['id']), 50)})" if step.get("id") else "")
    field = shorten(str(place[2]), 50)
    if fault["type"] == "missing":
        return f"{where} has no {field}. Give it one."
    if field not in Step.model_fields:
        near = get_close_matches(field, Step.model_fields, n=1, cutoff=0.5)
        mend = f"Did you mean {near[0]}?" if near else f"The fields are {', '.join(Step.model_fields)}."
        return f"{where}: {field!r} is not a field of a step. {mend}"
    return f"{where}: {field} must be {_SHAPES.get(field, 'text')}."
