"""One step, from its inputs to its ending."""

import json
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

from willdo.core.branches import together
from willdo.core.calls import Call, CallStatus
from willdo.core.errors import InvalidInput, TooLarge, WilldoError
from willdo.core.events import StepChanged, StepStatus
from willdo.core.limits import FAN_OUT
from willdo.core.values import Json, JsonObject, as_text
from willdo.plans.check import types_taken
from willdo.plans.endings import Ending, Fault, ending_of, ending_of_items
from willdo.plans.plan import Step
from willdo.plans.references import ITEM, alone, names_in
from willdo.plans.resolve import describe, resolve
from willdo.plans.thinking import fill_arguments, reason
from willdo.tools.arguments import mend_arguments
from willdo.tools.tool import Context, Effect, Tool


@dataclass(frozen=True)
class Earlier:
    """What the first plan left to the replan."""

    kept: Mapping[str, Ending]
    settled: Mapping[str, Call]
    """Calls that must not be made again, by `signature`."""


def signature(tool: str | None, args: JsonObject) -> str:
    return json.dumps([tool, args], sort_keys=True)


@dataclass(frozen=True)
class StepRun:
    step: Step
    inputs: Mapping[str, Ending]
    context: Context
    earlier: Earlier | None

    async def run(self) -> Ending:
        if missing := [name for name, ending in self.inputs.items() if ending.status is not StepStatus.DONE]:
            return await self._skip_for(missing)
        scope = {**self.context.variables, **{name: ending.result for name, ending in self.inputs.items()}}
        self.context.emit(StepChanged(self.step.id, StepStatus.RUNNING))
        if self.step.for_each is None:
            return await self._once(scope)
        try:
            if ITEM not in names_in(self.step.when) and not self._wanted(scope):
                return await self._record(CallStatus.SKIPPED, "Its condition was false.")
            items = self._items(scope)
        except WilldoError as error:
            return await self._record(CallStatus.FAILED, str(error))
        work = [
            partial(replace(self, context=self.context.at(str(index)))._once, {**scope, ITEM: item})
            for index, item in enumerate(items)
        ]
        return ending_of_items(await together(self.context.answers, work))

    async def _once(self, scope: JsonObject) -> Ending:
        try:
            if not self._wanted(scope):
                return await self._record(CallStatus.SKIPPED, "Its condition was false.")
            if self.step.tool is None:
                return await self._reason(scope)
            args = await self._arguments(self.step.tool, scope)
        except WilldoError as error:
            return await self._record(CallStatus.FAILED, str(error))
        return await self._call(self.step.tool, args)

    def _wanted(self, scope: JsonObject) -> bool:
        return self.step.when is None or bool(resolve(self.step.when, scope))

    def _items(self, scope: JsonObject) -> list[Json]:
        items = resolve(self.step.for_each, scope)
        if not isinstance(items, list):
            raise InvalidInput(f"for_each needs a list, and {self.step.for_each} is {describe(items)}.")
        if len(items) > FAN_OUT:
            raise TooLarge(
                f"for_each has {len(items):,} items, and the limit is {FAN_OUT:,}. Narrow the list."
            )
        return items

    async def _reason(self, scope: JsonObject) -> Ending:
        started = self.context.clock()
        thought = await reason(self.step, scope, self.inputs, self.context)
        took = round((self.context.clock() - started).total_seconds() * 1000)
        return await self._record(CallStatus.DONE, result=thought, started_at=started, duration_ms=took)

    async def _arguments(self, name: str, scope: JsonObject) -> JsonObject:
        if self.step.args is None:
            tool = await self.context.tools.find(name)
            return await fill_arguments(self.step, tool, scope, self.inputs, self.context)
        args: JsonObject = resolve(self.step.args, scope)
        # A tool that has gone is the caller's to report: it knows whether the call was already sent.
        with suppress(WilldoError):
            if found := {key: args[key] for key, written in self.step.args.items() if alone(written)}:
                args |= _converted(await self.context.tools.find(name), found)
        return args

    async def _call(self, tool: str, args: JsonObject) -> Ending:
        key, id = self.context.key, self.step.id
        if self.earlier and (made := self.earlier.settled.get(signature(tool, args))):
            return ending_of(made)
        fresh = self.earlier is not None
        return ending_of(await self.context.caller.call(key, tool, args, step=id, fresh_approval=fresh))

    async def _skip_for(self, missing: list[str]) -> Ending:
        faults = {self.inputs[name].fault for name in missing}
        why = f"Skipped, since it needs {', '.join(missing[:5])}."
        ending = await self._record(CallStatus.SKIPPED, why)
        # What a condition left out would have been left out whatever else failed.
        fault = None if None in faults else Fault.REFUSED if Fault.REFUSED in faults else Fault.FAILED
        return replace(ending, fault=fault)

    async def _record(self, status: CallStatus, error: str | None = None, **more: Json) -> Ending:
        call = Call(
            key=self.context.key, step=self.step.id, tool=self.step.tool, status=status, error=error, **more
        )
        return ending_of(await self.context.caller.record(call))


def _converted(tool: Tool, found: JsonObject) -> JsonObject:
    """What a reference found, as the type that the parameter takes: text for text, a number for a number."""
    converted = mend_arguments(replace(tool, effect=Effect.UNSAFE), found)
    for name, value in converted.items():
        if types_taken(tool, name) == {"string"} and value is not None:
            converted[name] = as_text(value)
    return converted
