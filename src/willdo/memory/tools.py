"""The tools through which the model uses memory."""

from dataclasses import replace

from willdo.core.values import JsonObject
from willdo.memory import facts
from willdo.memory.past import passages
from willdo.memory.words import search_words
from willdo.store import memories
from willdo.store.database import Database
from willdo.store.paging import Slice
from willdo.tools.tool import Bookkeeping, Context, Effect, Prominence, Reads, Tool

_RESULTS = 8


def memory_tools(db: Database) -> list[Tool]:
    async def save(args: JsonObject, context: Context) -> JsonObject:
        return {"saved": (await facts.save(db, context.owner, args["text"])).id}

    async def correct(args: JsonObject, context: Context) -> JsonObject:
        return {"corrected": (await facts.correct(db, context.owner, args["id"], args["text"])).id}

    async def forget(args: JsonObject, context: Context) -> JsonObject:
        await facts.forget(db, context.owner, args["id"])
        return {"forgotten": args["id"]}

    async def search(args: JsonObject, context: Context) -> JsonObject:
        if words := search_words(args["query"]):
            found = await db.read(memories.matching, context.owner, words, _RESULTS)
        else:
            found = (await db.read(memories.listed, context.owner, Slice(limit=_RESULTS))).items
        return {"memories": [{"id": memory.id, "text": memory.text} for memory in found]}

    async def search_threads(args: JsonObject, context: Context) -> JsonObject:
        found = await db.read(passages, context.owner, search_words(args["query"]), context.run_id, _RESULTS)
        dates = [one.created_at.astimezone(context.zone).date().isoformat() for one in found]
        return {
            "messages": [
                {"thread": one.title, "date": date, "role": one.role, "text": one.text}
                for one, date in zip(found, dates, strict=True)
            ]
        }

    return [
        _changing(
            Tool("memory.save", "Remember one lasting fact, written as a sentence.", _texts("text"), save),
            "remember memorise memorize keep mind",
        ),
        _changing(
            Tool("memory.correct", "Reword a memory.", _texts("id", "text"), correct),
            "wrong actually changed moved anymore longer fix",
        ),
        _changing(Tool("memory.forget", "Erase a memory.", _texts("id"), forget), "erase delete remove"),
        _reading(
            Tool("memory.search", "Find memories by words.", _texts("query"), search),
            "remember recall told forget wrong myself",
            Reads.PRIVATE,
        ),
        _reading(
            Tool(
                "memory.search_threads", "Find past conversations by words.", _texts("query"), search_threads
            ),
            "remember recall conversation earlier yesterday ago last said told talked discussed mentioned",
            # A reply in an old thread may quote a page or a mail.
            *Reads,
        ),
    ]


def _changing(tool: Tool, keywords: str) -> Tool:
    lasting = replace(tool, effect=Effect.IDEMPOTENT, bookkeeping=Bookkeeping.LASTING)
    return replace(lasting, prominence=Prominence.WHEN_RELEVANT, keywords=keywords)


def _reading(tool: Tool, keywords: str, *reads: Reads) -> Tool:
    reader = replace(tool, effect=Effect.READ_ONLY, reads=frozenset(reads))
    return replace(reader, prominence=Prominence.WHEN_RELEVANT, keywords=keywords)


def _texts(*names: str) -> JsonObject:
    properties = {name: {"type": "string"} for name in names}
    return {"type": "object", "properties": properties, "required": list(names)}
