"""Each skill as a tool. A model sees its name and description, and no more."""

from functools import partial

from willdo.core.errors import NotFound
from willdo.core.values import Json, JsonObject, shorten
from willdo.skills.folder import MANIFEST
from willdo.skills.handler import run_handler
from willdo.skills.library import Library
from willdo.skills.manifest import read_manifest
from willdo.skills.skill import Skill
from willdo.tools.catalogue import Source
from willdo.tools.schemas import TEXT, object_of
from willdo.tools.tool import Audience, Bookkeeping, Effect, Reads, RunContext, Tool

_FILES_NAMED = 50


class SkillTools(Source):
    def __init__(self, library: Library) -> None:
        self._library = library
        self._made: dict[str, tuple[list[Skill], tuple[Tool, ...]]] = {}

    async def tools(self, owner: str) -> tuple[Tool, ...]:
        entries = (await self._library.holdings(owner)).entries
        skills = [entries[name].skill for name in sorted(entries)]
        if owner not in self._made or self._made[owner][0] != skills:
            self._made[owner] = skills, tuple(self._tool(skill) for skill in skills)
        return self._made[owner][1]

    def _tool(self, skill: Skill) -> Tool:
        if skill.parameters is None:
            return Tool(
                name=skill.tool_name,
                description=f"Read the instructions of a skill: {skill.description}",
                parameters=object_of({"file": TEXT}),
                handler=partial(self._instructions, skill.name),
                effect=Effect.READ_ONLY,
                audiences=frozenset(Audience) - {Audience.PLAN},
            )
        return Tool(
            name=skill.tool_name,
            description=skill.description,
            parameters=skill.parameters,
            handler=partial(run_handler, self._library.db, self._library.sandbox, skill),
            # It needs no approval of its own: each tool that it calls meets the policy.
            bookkeeping=Bookkeeping.PLAIN,
            composite=True,
            reads=_reads(skill),
        )

    async def _instructions(self, name: str, args: JsonObject, context: RunContext) -> Json:
        files = await self._library.files(context.owner, await self._library.entry(context.owner, name))
        others = ", ".join([path for path in files if path != MANIFEST][:_FILES_NAMED]) or "none"
        path = (args.get("file") or MANIFEST).removeprefix("./")
        if path not in files:
            raise NotFound(f"{name} has no text file {shorten(path, 100)!r}. Its other files: {others}.")
        if path != MANIFEST:
            return files[path]
        _, instructions = read_manifest(files[MANIFEST])
        return context.prompts.render("skill_use", instructions=instructions, files=others)


def _reads(skill: Skill) -> frozenset[Reads]:
    """Its store may hold what it read, or was given, in an earlier run.

    A skill that fetches is not counted as private, or each of its calls would make its next one ask.
    """
    return frozenset({Reads.OUTSIDE} if skill.tools else ()) | frozenset(
        () if skill.hosts else {Reads.PRIVATE}
    )
