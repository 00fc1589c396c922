"""Tries a skill before it goes live: its types, then its tests, with no real tool and no real store."""

import re
from collections import defaultdict

from willdo.core.errors import InvalidInput, NotFound, ToolError, WilldoError
from willdo.core.sandbox import World
from willdo.core.values import Json, JsonObject
from willdo.skills.folder import HANDLER, TESTS
from willdo.skills.handler import permitted_arguments
from willdo.skills.sandbox import Request, Sandbox
from willdo.skills.signature import functions_of
from willdo.skills.skill import Skill
from willdo.tools.arguments import check_arguments
from willdo.tools.catalogue import wire_form
from willdo.tools.tool import Audience, Tool, Toolbox
from willdo.tools.web import FETCH
from willdo.tools.web.addresses import check_host, web_address

MOST_TESTS = 50
_HANDLER_IMPORT = re.compile(r"^from handler import .*$", re.MULTILINE)


async def rehearse(sandbox: Sandbox, skill: Skill, tests: str, toolbox: Toolbox, world: World) -> int:
    """How many tests passed, or `InvalidInput` with the first thing to mend."""
    if skill.code is None:
        return 0
    tools = await _declared_tools(skill, toolbox.for_audience(Audience.PLAN))
    # The tests share the handler's names already, and people and models import it from habit.
    files = {HANDLER: skill.code, TESTS: _HANDLER_IMPORT.sub("", tests)}
    names = [name for name in functions_of(tests, TESTS) if name.startswith("test")]
    if len(names) > MOST_TESTS:
        raise InvalidInput(f"A skill can have {MOST_TESTS} tests. Join or drop some.")
    for test in [None, *names]:
        try:
            async with sandbox.opened(_StandIn(skill, tools).answer, world, test is None) as session:
                for file, code in files.items():
                    await session.define(file, code)
                if test:
                    await session.invoke(test, {})
        except WilldoError as error:
            raise InvalidInput(f"{test or 'The check of the code'} failed. {error}") from None
    return len(names)


async def _declared_tools(skill: Skill, toolbox: Toolbox) -> dict[str, Tool]:
    try:
        return {wire_form(name): await toolbox.find(name) for name in skill.tools}
    except NotFound as error:
        raise InvalidInput(f"{skill.name} declares a tool that it cannot have. {error}") from None


class _StandIn:
    """Holds the code to its permissions and to the tools' real schemas, and answers what a test has faked."""

    def __init__(self, skill: Skill, tools: dict[str, Tool]) -> None:
        self._skill = skill
        self._tools = tools
        self._values: JsonObject = {}
        self._fakes: JsonObject = {}
        self._calls: dict[str, list[JsonObject]] = defaultdict(list)

    async def answer(self, request: Request) -> Json:
        match request.verb:
            case "call":
                return self._call(request.name, request.value)
            case "calls":
                return self._calls[wire_form(request.name)]
            case "load":
                return self._values.get(request.name)
            case "save":
                self._values[request.name] = request.value
            case "fake":
                self._fakes[wire_form(request.name)] = request.value
        return None

    def _call(self, name: str, given: Json) -> Json:
        args, tool = permitted_arguments(self._skill, name, given), self._tools[wire_form(name)]
        check_arguments(tool, args)
        if tool.name == FETCH and "hosts" in args:
            check_host(web_address(args["url"]), args["hosts"])
        if wire_form(name) not in self._fakes:
            raise ToolError(f'Tests reach no real tool. Start this one with fake("{name}", RESULT).')
        self._calls[wire_form(name)].append(given)
        return self._fakes[wire_form(name)]
