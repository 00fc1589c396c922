"""`find_tools`: how a model reaches the tools that it was not shown."""

from willdo.core.values import Json, JsonObject
from willdo.tools.catalogue import Catalogue
from willdo.tools.schemas import TEXT, object_of
from willdo.tools.tool import FIND_TOOLS, Audience, Effect, RunContext, Tool, Visibility

_FOUND = 5
_CANDIDATES = 30
_SERVERS_NAMED = 40


def find_tools(catalogue: Catalogue) -> Tool:
    """The result only names the tools. The loop offers them in its next round."""

    async def find(args: JsonObject, context: RunContext) -> Json:
        toolbox = catalogue.toolbox(context.owner, context.audience)
        found = [
            tool.name
            for tool in await catalogue.search(context.owner, args["query"], _CANDIDATES)
            if context.audience in tool.audiences and tool.visibility is not Visibility.ALWAYS
        ][:_FOUND]
        notes = await toolbox.missing()
        if not found:
            groups = dict.fromkeys(tool.family or tool.name.partition(".")[0] for tool in await toolbox.all())
            some = ", ".join(list(groups)[-_SERVERS_NAMED:])
            notes.append(f"Nothing matches. Try other words, in English, or one of these: {some}.")
        return {"tools": found, "note": " ".join(notes) or "You can call these now."}

    return Tool(
        name=FIND_TOOLS,
        description="You have more tools. Find them by what they do.",
        parameters=object_of({"query": TEXT}, ["query"]),
        handler=find,
        effect=Effect.READ_ONLY,
        audiences=frozenset(Audience) - {Audience.PLAN},
        visibility=Visibility.ALWAYS,
    )
