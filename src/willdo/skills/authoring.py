"""The tools by which a job writes and changes skills."""

from dataclasses import dataclass
from functools import partial

from willdo.core.errors import Conflict
from willdo.core.values import JsonObject
from willdo.skills.fields import check_complete, with_fields
from willdo.skills.folder import MANIFEST, TESTS, Files
from willdo.skills.library import Library
from willdo.skills.manifest import read_manifest
from willdo.skills.review import review
from willdo.skills.skill import Skill, read_skill, skill_name
from willdo.store import skills
from willdo.tools.schemas import TEXT, list_of, object_of
from willdo.tools.tool import Audience, Effect, RunContext, Tool

CREATE = "create_skill"
UPDATE = "update_skill"

_NAMES = list_of(TEXT)
_FROM_CHAT = {"name": TEXT, "description": TEXT}
_IN_JOB = _FROM_CHAT | {
    "code": TEXT,
    "tests": TEXT,
    "tools": _NAMES,
    "hosts": _NAMES,
    "instructions": TEXT,
}
_AUTHORS = frozenset({Audience.CHAT, Audience.JOB})


def authoring_tools(library: Library) -> list[Tool]:
    def writer(name: str, description: str, required: list[str]) -> Tool:
        return Tool(
            name=name,
            description=description,
            parameters=object_of(_IN_JOB, required),
            chat_parameters=object_of(_FROM_CHAT, _FROM_CHAT),
            handler=partial(_install, library, name),
            preview=partial(_preview, library, name),
            effect=Effect.IDEMPOTENT,
            job_type=name,
            audiences=_AUTHORS,
            keywords="teach learn",
            family="skills",
        )

    reader = Tool(
        name="read_skill",
        description="Show a skill's source.",
        parameters=object_of({"name": TEXT}, ["name"]),
        handler=partial(_read, library),
        effect=Effect.READ_ONLY,
        audiences=_AUTHORS,
        family="skills",
    )
    return [
        writer(CREATE, "Teach yourself a new, reusable skill.", ["name", "description"]),
        writer(UPDATE, "Change or mend a skill.", ["name"]),
        reader,
    ]


@dataclass(frozen=True)
class _Draft:
    skill: Skill
    files: Files
    base: int
    """The version that it changes, or 0."""
    base_files: Files


async def _preview(library: Library, tool: str, args: JsonObject, context: RunContext) -> str:
    draft = await _draft(library, tool, args, context)
    passed = await library.check(context.owner, draft.skill, draft.files)
    earlier = read_skill(draft.base_files, draft.skill.name) if draft.base else None
    return review(draft.skill, draft.files, passed, earlier, draft.base_files)


async def _install(library: Library, tool: str, args: JsonObject, context: RunContext) -> JsonObject:
    """Checks it all again, since the person may have edited it in the approval."""
    draft = await _draft(library, tool, args, context)
    note = "Written by willdo"
    entry = await library.install(context.owner, draft.skill, draft.files, note, draft.base, context)
    return {"live": True, "tool": entry.skill.tool_name, "version": entry.version}


async def _read(library: Library, args: JsonObject, context: RunContext) -> JsonObject:
    entry = await library.entry(context.owner, args["name"])
    files = await library.files(context.owner, entry)
    fields = entry.skill.model_dump(mode="json", include={"name", "description", "code", "tools", "hosts"})
    return fields | {"tests": files.get(TESTS), "instructions": read_manifest(files[MANIFEST])[1]}


async def _draft(library: Library, tool: str, args: JsonObject, context: RunContext) -> _Draft:
    name = skill_name(args["name"])
    await library.refuse_folder(context.owner, name)
    # Kept from the preview, so that an approval applies to the version whose diff it showed.
    find_base = partial(_base_version, library, tool, context.owner, name)
    base = await context.caller.once(context.at(name).key, find_base)
    base_files = (await library.db.read(skills.get, context.owner, name, base)).files if base else {}
    files = with_fields(base_files, args | {"name": name})
    skill = read_skill(files, name)
    check_complete(base_files, files)
    return _Draft(skill, files, base, base_files)


async def _base_version(library: Library, tool: str, owner: str, name: str) -> int:
    if tool == UPDATE:
        return (await library.db.read(skills.get, owner, name)).number
    if await library.db.read(skills.find, owner, name):
        raise Conflict(f"There is a skill {name} already. Choose another name, or ask to change that one.")
    return 0
