"""Runs a skill's code in the sandbox, and serves its calls and its store."""

import asyncio
import json
import re
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Literal, TypeAlias

from pydantic import ValidationError

from willdo.core import limits
from willdo.core.config import Config
from willdo.core.errors import ToolError
from willdo.core.sandbox import Limits, World, open_sandbox
from willdo.core.settings.skills import SkillSettings
from willdo.core.values import Json, JsonObject, Record, shorten

if TYPE_CHECKING:
    from pydantic_monty import AsyncFunctionSnapshot, AsyncMontySession, AsyncSnapshot, MontyError

REQUESTS = 1_000
_ERROR_CHARACTERS = 1_500

# Only JSON text crosses the boundary, so nothing that comes out is larger than the sandbox's memory.
_PRELUDE = """
import json as _json
def _send(value): return _json.dumps(value, allow_nan=False)
def _request(verb, name, value): return _json.loads(_host(_send(dict(verb=verb, name=name, value=value))))
def call(tool, /, **args): return _request("call", tool, args)
def save(key, value): _request("save", key, value)
def fake(tool, result): _request("fake", tool, result)
def calls(tool): return _request("calls", tool, None)
def load(key, default=None):
    value = _request("load", key, None)
    return default if value is None else value
"""
_STUBS = """
from typing import Any
def call(tool: str, /, **args: Any) -> Any: ...
def load(key: str, default: Any = None) -> Any: ...
def save(key: str, value: Any) -> None: ...
def fake(tool: str, result: Any) -> None: ...
def calls(tool: str) -> list[dict[str, Any]]: ...
"""


class Request(Record):
    verb: Literal["call", "load", "save", "fake", "calls"]
    name: str
    value: Json


Host: TypeAlias = Callable[[Request], Awaitable[Json]]
"""Whatever it raises ends the code, which cannot catch it. `CallFailed` alone goes back in."""


class CallFailed(Exception):
    """The code sees a `RuntimeError`."""


class Sandbox:
    def __init__(self, config: Config) -> None:
        self._config = config
        self._places = asyncio.Semaphore(config.settings.skills.at_once)

    @asynccontextmanager
    async def opened(self, host: Host, world: World, check_types: bool = False) -> AsyncIterator["Session"]:
        settings = self._config.settings.skills
        stubs = _STUBS if check_types else None
        async with self._places, open_sandbox("skill", world, _limits(settings), stubs) as monty:
            await monty.feed_run(_PRELUDE, skip_type_check=True)
            yield Session(monty, host, settings)


class Session:
    def __init__(self, monty: "AsyncMontySession", host: Host, settings: SkillSettings) -> None:
        self._monty = monty
        self._host = host
        self._settings = settings
        self._files: list[str | None] = [None]
        self._requests = 0
        self._deadline = time.monotonic() + settings.minutes * 60

    async def define(self, file: str, code: str) -> None:
        await self._feed(file, f"{code}\nNone")

    async def invoke(self, function: str, args: JsonObject) -> Json:
        return _read(await self._feed(None, f"_send({function}(**_json.loads(_args)))", json.dumps(args)))

    async def _feed(self, file: str | None, code: str, args: str = "") -> Json:
        from pydantic_monty import MontyComplete, MontyError

        self._files.append(file)
        try:
            step = await self._monty.feed_start(
                code, inputs={"_args": args}, print_callback=lambda *_: None, skip_type_check=file is None
            )
            while not isinstance(step, MontyComplete):
                step = await self._answer(step)
        except MontyError as error:
            raise ToolError(shorten(self._explain(error), _ERROR_CHARACTERS)) from None
        return step.output

    async def _answer(self, step: "AsyncSnapshot") -> "AsyncSnapshot":
        from pydantic_monty import AsyncFunctionSnapshot, MontyComplete

        if isinstance(step, AsyncFunctionSnapshot):
            if step.function_name == "_host":
                return await self._serve(step)
            if step.is_os_function and not step.function_name.startswith("import"):
                raise ToolError(
                    f"The code reached for files or the environment ({step.function_name}). "
                    "A skill has neither: it has `call`, `load` and `save`."
                )
        # With nothing to look in, an unknown name or module gets Python's own error.
        return step if isinstance(step, MontyComplete) else await step.resume_auto()

    async def _serve(self, step: "AsyncFunctionSnapshot") -> "AsyncSnapshot":
        self._requests += 1
        if self._requests > REQUESTS or time.monotonic() > self._deadline:
            raise ToolError(
                f"The code was stopped: it may use its tools and store {REQUESTS:,} times, "
                f"within {self._settings.minutes:g} minutes."
            )
        try:
            request = Request.model_validate(_read(step.args[0] if step.args else None))
        except ValidationError:
            raise ToolError("A tool's name and a store's key must be text.") from None
        try:
            value = await self._host(request)
        except CallFailed as failure:
            return await step.resume({"exc_type": "RuntimeError", "message": str(failure)})
        return await step.resume({"return_value": json.dumps(value)})

    def _explain(self, error: "MontyError") -> str:
        from pydantic_monty import MontyRuntimeError, MontySyntaxError, MontyTypingError

        if isinstance(error, MontyTypingError):
            return re.sub(r"(?m)^skill(\.py)?:", f"{self._files[-1]}:", error.display().strip())
        exceeded = _limits(self._settings).exceeded_by(error)
        if exceeded or not isinstance(error, MontyRuntimeError | MontySyntaxError):
            return exceeded or str(error)
        names = {f"<python-input-{number}>": file for number, file in enumerate(self._files) if file}
        places = [
            f"{names[at.filename]}, line {at.line}: " for at in error.traceback() if at.filename in names
        ]
        return "".join(places[-1:]) + error.display("type-msg")


def _limits(settings: SkillSettings) -> Limits:
    return Limits(settings.seconds, settings.megabytes, host_calls=2 * REQUESTS)


def _read(text: object) -> Json:
    if not isinstance(text, str) or len(text) > limits.RESULT_CHARACTERS:
        raise ToolError(f"The code can hand over JSON of up to {limits.RESULT_CHARACTERS:,} characters.")
    try:
        value = json.loads(text)
        json.dumps(value, allow_nan=False, ensure_ascii=False).encode()
    except (ValueError, RecursionError):
        raise ToolError("The code handed over a value that JSON cannot carry.") from None
    limits.check_nesting(value, "A value from the code")
    return value
