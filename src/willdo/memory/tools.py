"""The tools through which the model uses memory."""

from functools import partial

from willdo.core.values import JsonObject
from willdo.memory import facts
from willdo.memory.past import passages
from willdo.memory.traces import traces_of_memory
from willdo.memory.words import search_words
from willdo.store import memories
from willdo.store.database import Database
from willdo.store.paging import Slice
from willdo.tools.schemas import TEXT, object_of
from willdo.tools.tool import Bookkeeping, Effect, Reads, RunContext, Tool

_RESULTS = 8


def memory_tools(db: Database) -> list[Tool]:
    async def save(args: JsonObject, context: RunContext) -> JsonObject:
        return {"saved": (await facts.save(db, context.owner, args["text"], context)).id}

    async def correct(args: JsonObject, context: RunContext) -> JsonObject:
        return {"corrected": (await facts.correct(db, context.owner, args["id"], args["text"], context)).id}

    async def forget(args: JsonObject, context: RunContext) -> JsonObject:
        traces = await db.read(traces_of_memory, context.owner, args["id"])
        await facts.forget(db, context.owner, args["id"], context)
        # Titles are left out, since they may be the very words.
        commands = [f"willdo erase {one.kind} {one.id}" for one in traces[:_RESULTS]]
        return {"forgotten": args["id"]} | ({"tell_them_it_stays_until": commands} if commands else {})

    async def search(args: JsonObject, context: RunContext) -> JsonObject:
        if words := search_words(args["query"]):
            found = await db.read(memories.matching, context.owner, words, _RESULTS)
        else:
            found = (await db.read(memories.listed, context.owner, Slice(limit=_RESULTS))).items
        return {"memories": [{"id": memory.id, "text": memory.text} for memory in found]}

    async def search_threads(args: JsonObject, context: RunContext) -> JsonObject:
        found = await db.read(passages, context.owner, search_words(args["query"]), context.run_id, _RESULTS)
        dates = [one.created_at.astimezone(context.zone).date().isoformat() for one in found]
        return {
            "messages": [
                {"thread": one.title, "date": date, "role": one.role, "text": one.text}
                for one, date in zip(found, dates, strict=True)
            ]
        }

    changing = partial(Tool, effect=Effect.IDEMPOTENT, bookkeeping=Bookkeeping.LASTING)
    reading = partial(Tool, effect=Effect.READ_ONLY)
    return [
        changing(
            "memory.save",
            "Remember one lasting fact, written as a sentence.",
            _texts("text"),
            save,
            keywords="memorise memorize",
        ),
        changing(
            "memory.correct",
            "Reword a memory.",
            _texts("id", "text"),
            correct,
            keywords="wrong",
        ),
        changing("memory.forget", "Erase a memory.", _texts("id"), forget, keywords="delete"),
        reading(
            "memory.search",
            "Find memories by words.",
            _texts("query"),
            search,
            keywords="remember recall",
            reads=frozenset({Reads.PRIVATE}),
        ),
        reading(
            "memory.search_threads",
            "Find past conversations by words.",
            _texts("query"),
            search_threads,
            keywords="chat history talked discussed",
            # A reply in an old thread may quote a page or a mail.
            reads=frozenset(Reads),
        ),
    ]


def _texts(*names: str) -> JsonObject:
    return object_of(dict.fromkeys(names, TEXT), names)
