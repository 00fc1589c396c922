"""`clock.now`."""

import re
from itertools import islice

from willdo.core.errors import InvalidInput
from willdo.core.home import Home
from willdo.core.values import Json, JsonObject, as_text, shorten
from willdo.core.zones import find_zone
from willdo.store.database import Database
from willdo.tools.catalogue import Catalogue
from willdo.tools.results import describe_shape
from willdo.tools.schemas import TEXT, object_of
from willdo.tools.tool import FIND_TOOLS, Audience, Effect, Reads, RunContext, Tool, Visibility
from willdo.tools.workspace import Workspace


async def _now(args: JsonObject, context: RunContext) -> Json:
    zone = find_zone(args["zone"]) if args.get("zone") else context.zone
    now = context.clock().astimezone(zone)
    return {
        "time": now.isoformat(timespec="seconds"),
        "date": now.date().isoformat(),
        "weekday": f"{now:%A}",
        "zone": zone.key,
    }


NOW = Tool(
    name="clock.now",
    description="The date and time now.",
    parameters=object_of({"zone": TEXT | {"description": "IANA name"}}),
    output=object_of(dict.fromkeys(["time", "date", "weekday", "zone"], TEXT)),
    handler=_now,
    effect=Effect.READ_ONLY,
    keywords="today current weekday timezone hour",
)


_SLICE_CHARACTERS = 2_000
_MATCHES = 10
_AROUND_MATCH = 100


async def _query(args: JsonObject, context: RunContext) -> Json:
    result = await context.caller.stored_result(args["id"])
    if path := args.get("path"):
        result = _at_path(result, path)
    start = int(args.get("start", 0))
    if args.get("find"):
        return _matches(as_text(result), args["find"], start)
    return result if path and not start else _slice(as_text(result), start)


def _at_path(result: Json, path: str) -> Json:
    import jmespath

    try:
        found = jmespath.search(path, result)
    except (ValueError, TypeError, RecursionError) as error:
        raise InvalidInput(
            f"The path is not JMESPath that fits this result: {shorten(str(error), 300)}"
        ) from None
    if found is None:
        raise InvalidInput(
            f"Nothing is at {shorten(path, 200)}. The result is {shorten(describe_shape(result), 600)}."
        )
    return found


def _slice(text: str, start: int) -> Json:
    start = max(len(text) + start, 0) if start < 0 else start
    end = start + _SLICE_CHARACTERS
    return {"next_start": end if end < len(text) else None, "text": text[start:end]}


def _matches(text: str, words: str, start: int) -> Json:
    found = re.compile(re.escape(words), re.IGNORECASE).finditer(text, max(start, 0))
    hits = list(islice(found, _MATCHES + 1))
    places = [(max(hit.start() - _AROUND_MATCH, 0), hit.end() + _AROUND_MATCH) for hit in hits[:_MATCHES]]
    return {
        "next_start": hits[_MATCHES].start() if len(hits) > _MATCHES else None,
        "matches": [{"start": begin, "text": text[begin:end]} for begin, end in places],
    }


QUERY = Tool(
    name="results.query",
    description="Read more of a cut result: by JMESPath, words to find, or start offset.",
    parameters=object_of({"id": TEXT, "path": TEXT, "find": TEXT, "start": {"type": "integer"}}, ["id"]),
    handler=_query,
    effect=Effect.READ_ONLY,
    # The result may come from an earlier run, whose reading this run knows nothing of.
    reads=frozenset(Reads),
    audiences=frozenset(Audience) - {Audience.PLAN},
    visibility=Visibility.ALWAYS,
)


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


def builtin_tools(home: Home, db: Database) -> list[Tool]:
    return [NOW, *Workspace(home.workspace).tools(db), QUERY]
