"""`results.query`: the rest of a result that was too large for the prompt."""

import re
from itertools import islice

from willdo.core.errors import InvalidInput
from willdo.core.values import Json, JsonObject, as_text, shorten
from willdo.tools.results import shape
from willdo.tools.schemas import TEXT, object_of
from willdo.tools.tool import Audience, Effect, Reads, RunContext, Tool, Visibility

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
            f"Nothing is at {shorten(path, 200)}. The result is {shorten(shape(result), 600)}."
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
