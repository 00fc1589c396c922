"""Runs a plan's Python in the sandbox, one step at a time, and keeps the plan's variables."""

import ast
import asyncio
import json
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import cache
from importlib.resources import files
from typing import TYPE_CHECKING, Self, TypeAlias

from willdo.core import limits
from willdo.core.clock import find_zone
from willdo.core.concurrency import in_thread_if_large
from willdo.core.errors import TooLarge, WilldoError
from willdo.core.sandbox import Limits, World, open_sandbox
from willdo.core.values import Json, JsonObject, is_json, shorten
from willdo.plans import syntax
from willdo.plans.plan import Step
from willdo.plans.references import resolve
from willdo.plans.rewriter import Rewriter, is_page
from willdo.tools.results import is_field_name
from willdo.tools.tool import RunContext

if TYPE_CHECKING:
    from pydantic_monty import AsyncFunctionSnapshot, AsyncMontySession, AsyncSnapshot, MontyError

LIMITS = Limits(seconds=10, megabytes=512, host_calls=1_000_000)
_PRINTED_CHARACTERS = 100_000
_MAX_FIELDS_LISTED = 60
# Python's messages for these errors name types and variables, and never quote a value.
_WITHOUT_VALUES = (AttributeError, IndexError, NameError, StopIteration, TypeError, ZeroDivisionError)
_MISSING_FIELD = "there is no field"

HostCallback: TypeAlias = Callable[[str, Json], Awaitable[Json]]
"""Serves the calls that sandboxed code makes. The code can catch only `CatchableCallError`."""


class CatchableCallError(Exception):
    """A call failed, and the plan's code may catch that as a `RuntimeError`."""


class CodeError(WilldoError):
    def __init__(self, message: str, shows_values: bool = False) -> None:
        super().__init__(message)
        self.shows_values = shows_values
        """Whether the message may quote what a tool returned."""


@dataclass(frozen=True)
class CallSite:
    """A place in a step's code where a tool or the model is called."""

    step: Step
    call: ast.Call
    """The call's node in `step.tree`."""

    @property
    def tool(self) -> str | None:
        return None if syntax.is_think(self.call) else syntax.called_name(self.call)


class Interpreter:
    """The sandbox starts when the first Python has to run, so a plan without any needs no process."""

    def __init__(self, context: RunContext, from_model: bool) -> None:
        self.sites: list[CallSite] = []
        self.written: dict[str, str] = {}
        """By variable, the text of each result that JSON would write otherwise, such as 3.10."""
        self._context = context
        self._from_model = from_model
        self._pending: JsonObject = dict(context.variables)
        self._session: AsyncMontySession | None = None
        self._stack = AsyncExitStack()
        self._lock = asyncio.Lock()
        self._printed: list[str] = []
        self._printed_size = 0
        self._named_odd_fields = False
        self._exceeded_limit: str | None = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._stack.aclose()

    def define(self, name: str, value: Json, written: str | None = None) -> None:
        self._pending[name] = value
        self.written.pop(name, None)
        self.written |= {name: written} if written else {}

    async def values(self, names: Sequence[str]) -> JsonObject:
        """Returns the values of the named variables, leaving out any that are unset or hold no data."""
        found = {name: self._pending[name] for name in names if name in self._pending}
        for name in (name for name in names if name not in found):
            async with self._lock:
                shown = await self._feed(f"_shown(lambda: {syntax.encode(name)})", _no_calls)
            found |= {name: await _read_value(shown)} if shown else {}
        return found

    async def requests(self, step: Step, host: HostCallback) -> list[JsonObject] | None:
        """Evaluates a call step's arguments, once or for each item. A false condition gives None."""
        async with self._lock:
            code = await in_thread_if_large(step.line, lambda: self._requests_code(step))
            found: list[JsonObject] | None = await _read_value(await self._feed(code, host))
            return found

    async def execute(self, step: Step, host: HostCallback) -> tuple[Json, str]:
        """Runs a step of code. Returns its value, if it is an expression, and what it printed."""
        async with self._lock:
            changed = await in_thread_if_large(step.line, lambda: syntax.names_changed(step.tree, step.tools))
            self.written = {
                name: text
                for name, text in self.written.items()
                if name not in step.assigns and not (changed and text.lstrip()[0] in "[{")
            }
            code = await in_thread_if_large(step.line, lambda: self._statement_code(step))
            self._printed, self._printed_size = [], 0
            shown = await self._feed(code, host)
            return await _read_value(shown) if shown else None, shorten(
                "".join(self._printed), _PRINTED_CHARACTERS
            )

    def _requests_code(self, step: Step) -> str:
        statement, rewriter = self._prepare(step)
        assert isinstance(statement, ast.Assign | ast.Expr)
        return rewriter.requests(statement.value)

    def _statement_code(self, step: Step) -> str:
        statement, rewriter = self._prepare(step)
        if isinstance(statement, ast.Expr):
            return f"_last = {rewriter.source(statement)}\n_shown(lambda: _last)"
        return f"{rewriter.source(ast.Module([statement], []))}\nNone"

    def _prepare(self, step: Step) -> tuple[ast.stmt, Rewriter]:
        """Rewriting changes a tree, so it gets a copy, and each call site is traced back to the original."""
        copy = syntax.parse(step.line, step.all_tools)
        originals = dict(zip(ast.walk(copy), ast.walk(step.tree), strict=True))

        def register(call: ast.Call) -> int:
            original = originals[call]
            assert isinstance(original, ast.Call)
            self.sites.append(CallSite(step, original))
            return len(self.sites) - 1

        return copy.body[0], Rewriter(step.all_tools, register, self.written)

    async def received(self, value: Json, is_batch: bool = False) -> JsonObject:
        """Wraps a result with what `prelude.py` needs to know about it."""
        places = dict(enumerate(value)) if is_batch else {None: value}

        def wrap() -> JsonObject:
            pages = [
                place
                for place, one in places.items()
                if self._from_model and (is_page(one) or isinstance(one, str))
            ]
            return {"value": value, "gaps": dict(_gaps(value)), "pages": pages}

        return await in_thread_if_large(value, wrap)

    async def _feed(self, code: str, host: HostCallback) -> Json:
        if self._exceeded_limit:
            raise CodeError(self._exceeded_limit)
        if self._session is None:
            self._session = await self._open_session()
        pending, self._pending = self._pending, {}
        for name, value in pending.items():
            text = json.dumps(await self.received(value))
            await self._run(f"{syntax.encode(name)} = _received(_json.loads(_input))", _no_calls, text)
        return await self._run(code, host)

    async def _open_session(self) -> "AsyncMontySession":
        async def read_clock() -> Json:
            return self._context.clock().isoformat()

        context = self._context
        now = datetime.fromisoformat(await context.caller.once(context.at("now").key, read_clock))
        world = World(now, context.zone, context.run_id)
        self._session = await self._stack.enter_async_context(open_sandbox("plan", world, LIMITS))
        await self._run(
            f"{_prelude()}\nnow = _start(_input)\ntoday = now.date()", _no_calls, context.zone.key
        )
        return self._session

    async def _run(self, code: str, host: HostCallback, text: str = "") -> Json:
        from pydantic_monty import AsyncFunctionSnapshot, MontyComplete, MontyError

        assert self._session is not None
        interruptions: list[WilldoError] = []
        try:
            state = await self._session.feed_start(code, inputs={"_input": text}, print_callback=self._print)
            while not isinstance(state, MontyComplete):
                if isinstance(state, AsyncFunctionSnapshot) and state.function_name == "_host":
                    state = await self._serve(state, host, interruptions)
                else:
                    # No names or files are provided, so an unknown name or a file gets Python's own error.
                    state = await state.resume_auto()
        except MontyError as error:
            raise interruptions[0] if interruptions else self._explain_error(error) from None
        if interruptions:
            raise interruptions[0]
        return state.output

    async def _serve(
        self, state: "AsyncFunctionSnapshot", host: HostCallback, interruptions: list[WilldoError]
    ) -> "AsyncSnapshot":
        """After an interruption no request is served, so a `finally` block cannot make a call."""
        try:
            if interruptions:
                raise interruptions[0]
            match await _read_value(state.args[0], 2 * limits.RESULT_CHARACTERS):
                case "ref", [text, scope, written]:
                    reply = await in_thread_if_large(scope, lambda: resolve(text, scope, written))
                case "offset", [zone, iso_time]:
                    reply = _offset(zone, iso_time)
                case "fields", names:
                    reply = self._fields(names)
                case verb, value:
                    reply = await host(verb, value)
        except CatchableCallError as failure:
            return await state.resume({"exc_type": "RuntimeError", "message": str(failure)})
        except WilldoError as interruption:
            interruptions.append(interruption)
            return await state.resume({"exc_type": "SystemExit", "message": ""})
        return await state.resume({"return_value": json.dumps(reply)})

    def _fields(self, names: list[Json]) -> str:
        shown = [shorten(str(name), 60) for name in names[:_MAX_FIELDS_LISTED]]
        self._named_odd_fields = self._named_odd_fields or not all(map(is_field_name, shown))
        more = ", …" * (len(names) > len(shown))
        return f"The fields are {', '.join(shown)}{more}" if shown else "It has no fields"

    def _print(self, _stream: str, text: str) -> None:
        if self._printed_size <= _PRINTED_CHARACTERS:
            self._printed.append(text)
            self._printed_size += len(text)

    def _explain_error(self, error: "MontyError") -> CodeError:
        if exceeded := LIMITS.exceeded_by(error):
            self._exceeded_limit = exceeded
            return CodeError(exceeded)
        raised = error.exception()
        cause = syntax.decode(shorten(str(raised.args[0]) if raised.args else "", 1_000)).rstrip(".")
        if _MISSING_FIELD in cause[:20] or cause.startswith("this result"):
            cause = cause.strip("\"'")
            return CodeError(f"{cause[0].upper()}{cause[1:]}.", self._named_odd_fields)
        if isinstance(raised, StopIteration) or (isinstance(raised, IndexError) and "out of range" in cause):
            return CodeError("It takes an item from a list that has none there. Perhaps nothing was found.")
        if type(raised) is RuntimeError:
            return CodeError(f"{cause}.", shows_values=True)
        return CodeError(f"{type(raised).__name__}: {cause}.", not isinstance(raised, _WITHOUT_VALUES))


@cache
def _prelude() -> str:
    return files(__package__).joinpath("prelude.py").read_text("utf-8")


async def _no_calls(verb: str, value: Json) -> Json:
    raise CodeError("A call cannot be made from here. Give it a line of its own.")


async def _read_value(text: object, limit: int = limits.RESULT_CHARACTERS) -> Json:
    return await in_thread_if_large(text, lambda: _parse_value(text, limit))


def _parse_value(text: object, limit: int) -> Json:
    if not isinstance(text, str) or len(text) > limit:
        raise TooLarge(f"A value is larger than {limit:,} characters. Make it smaller.")
    try:
        value = json.loads(text)
    except (ValueError, RecursionError):
        raise CodeError("A value is too long or too deep for JSON.") from None
    limits.check_nesting(value, "A value")
    if not is_json(value):
        raise CodeError("A value holds half of a character.")
    return value


def _offset(zone: str, iso_time: str) -> int:
    """Returns the zone's UTC offset at a local time, or at an instant if the time has an offset."""
    when = datetime.fromisoformat(iso_time)
    there = when.astimezone(find_zone(zone)) if when.tzinfo else when.replace(tzinfo=find_zone(zone))
    return int((there.utcoffset() or timedelta()).total_seconds())


def _gaps(value: Json) -> Iterator[tuple[str, list[str]]]:
    """For each set of fields in a list's rows, yields the fields that only other rows of the list have."""
    pending = [value]
    while pending:
        item = pending.pop()
        children = item.values() if isinstance(item, Mapping) else item if isinstance(item, list) else ()
        pending += [child for child in children if isinstance(child, dict | list)]
        kinds = {frozenset(row) for row in item if isinstance(row, dict)} if isinstance(item, list) else set()
        if len(kinds) > 1 and len(fields := frozenset().union(*kinds)) <= 500:
            yield from (("\n".join(sorted(kind)), sorted(fields - kind)) for kind in kinds if kind != fields)
