"""One call of a skill's handler, inside a run."""

import json
import re
from datetime import datetime
from itertools import count

from willdo.core.calls import CallStatus, ToolResult
from willdo.core.errors import ToolError, WilldoError
from willdo.core.redaction import redact
from willdo.core.sandbox import World
from willdo.core.values import Json, JsonObject, new_id, shorten
from willdo.skills.folder import HANDLER
from willdo.skills.sandbox import CallFailed, Request, Sandbox
from willdo.skills.skill import ANY_HOST, Skill
from willdo.store import skill_values
from willdo.store.database import Database
from willdo.tools.catalogue import wire_form
from willdo.tools.failures import reported_error, reported_write_error
from willdo.tools.tool import Context, Effect
from willdo.tools.web import FETCH


async def run_handler(
    db: Database, sandbox: Sandbox, skill: Skill, args: JsonObject, context: Context
) -> ToolResult:
    """After a wait or a crash the code runs again from its start, and the journal gives it the same answers.

    So it must be the same code, with the same clock and seed, even if the skill has changed since.
    """

    async def begin() -> JsonObject:
        return {"skill": skill.model_dump(), "now": context.clock().isoformat(), "seed": new_id()}

    begun = await context.caller.once(context.key, begin)
    pinned = Skill.model_validate(begun["skill"])
    world = World(datetime.fromisoformat(begun["now"]), context.zone, begun["seed"])
    host = _Host(db, pinned, context)
    try:
        async with sandbox.opened(host.answer, world) as session:
            await session.define(HANDLER, pinned.code or "")
            result = await session.invoke("run", redact(args))
        error = reported_error(result)
        if not error and (error := reported_write_error(result, args)) and not await host.may_write():
            error = None
    except ToolError as failure:
        result, error = None, str(failure)
    # The calls that a skill makes speak for themselves. The skill's own call is a write where it changed its
    # store, or where it failed and no call of its own shows that a write is missing.
    is_undone = bool(error) and not host.has_undone_write and await host.may_write()
    return ToolResult(result, error=error, writes=host.has_saved or is_undone)


def permitted_arguments(skill: Skill, tool: str, args: Json) -> JsonObject:
    """The arguments to send, if the skill declared the tool. A fetch is tied to the skill's hosts."""
    if wire_form(tool) not in map(wire_form, skill.tools) or not isinstance(args, dict):
        declared = ", ".join(skill.tools) or "none"
        raise ToolError(
            f"{skill.name} called {shorten(tool, 100)}, which is not among its tools ({declared})."
        )
    if wire_form(tool) == wire_form(FETCH) and ANY_HOST not in skill.hosts:
        return args | {"hosts": list(skill.hosts)}
    return args


class _Host:
    def __init__(self, db: Database, skill: Skill, context: Context) -> None:
        self._db = db
        self._skill = skill
        self._context = context
        self._numbers = count(1)
        self.has_saved = False
        self.has_undone_write = False

    async def may_write(self) -> bool:
        try:
            tools = [await self._context.tools.find(name) for name in self._skill.tools]
        except WilldoError:
            return True
        saves = re.search(r"\bsave\(", self._skill.code or "")
        return bool(saves) or any(tool.effect is not Effect.READ_ONLY for tool in tools)

    async def answer(self, request: Request) -> Json:
        key, caller = self._context.at(str(next(self._numbers))).key, self._context.caller
        place = (self._context.owner, self._skill.name, request.name)
        match request.verb:
            case "call":
                return await self._call(key, request.name, request.value)
            case "load":
                kept = await caller.once(key, lambda: self._db.read(skill_values.get, *place))
                return kept and json.loads(kept)
            case "save":
                self.has_saved = True
                text = None if request.value is None else json.dumps(request.value, ensure_ascii=False)
                return await caller.once(key, lambda: self._db.write(skill_values.put, *place, text))
        raise ToolError(f"`{request.verb}` is for a skill's tests alone.")

    async def _call(self, key: str, tool: str, args: Json) -> Json:
        """The code may recover from a failure, but cannot pass off a refusal as success."""
        args = permitted_arguments(self._skill, tool, args)
        call = await self._context.caller.call(key, tool, args, step=self._skill.tool_name)
        self.has_undone_write |= bool(call.writes) and call.status is not CallStatus.DONE
        if call.status is CallStatus.FAILED:
            raise CallFailed(call.error)
        if call.status is not CallStatus.DONE:
            raise ToolError(f"{self._skill.name} was stopped. {call.error}")
        return call.result
