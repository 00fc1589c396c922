"""Whether an address or a search could carry private data out.

Once a run has private data in its prompt, whatever its model makes up may hold some. What the person wrote
cannot, and nor can an address that a tool returned whole.
"""

import asyncio
import re
from collections.abc import Iterator
from contextlib import suppress

import sqlalchemy as sa
from httpx2 import URL

from willdo.core.calls import CallStatus
from willdo.core.errors import WilldoError
from willdo.core.messages import Role
from willdo.core.values import Json, JsonObject
from willdo.store import calls, messages, questions, runs
from willdo.store.calls import StoredCall
from willdo.store.database import Database, Tx
from willdo.tools.builtin import query_result
from willdo.tools.search import terms
from willdo.tools.tool import Reads, RunContext
from willdo.tools.web import FETCH, SEARCH
from willdo.tools.web.addresses import appears_in, parse_url, urls_in

_RECENT_MESSAGES = 50
_RECENT_RUNS = 50
_CALLS_READ = 200
_WORD = re.compile(r"[^\W_]+")
_ADDRESS_REASON = "This run has seen private data, and an address that you did not give could carry it out."
_SEARCH_REASON = (
    "This run has seen private data, and a search in words that are not yours could carry it out."
)


class LeakChecks:
    """Each method is a tool's `concern`."""

    def __init__(self, db: Database) -> None:
        self._db = db

    async def by_fetching(self, args: JsonObject, context: RunContext) -> str | None:
        if Reads.PRIVATE not in context.has_read:
            return None
        return await self._check_urls([parse_url(args["url"])], context)

    async def by_an_argument(self, args: JsonObject, context: RunContext) -> str | None:
        """For a server's read-only tool, which may fetch an address that it is given."""
        texts = [text for text in _texts(args) if re.match(r"(?i)\s*https?://", text)]
        return await self._check_urls([url for text in texts for url in urls_in(text)], context)

    async def by_passing_on(self, args: JsonObject, context: RunContext) -> str | None:
        """For a tool that hands words to another run, which will take them for the person's own."""
        return await self._check_urls([url for text in _texts(args) for url in urls_in(text)], context)

    async def by_searching(self, args: JsonObject, context: RunContext) -> str | None:
        if Reads.PRIVATE not in context.has_read:
            return None
        words = await self._db.read(_text_from_person, context)
        return None if await asyncio.to_thread(_uses_only_words_of, args["query"], words) else _SEARCH_REASON

    async def _check_urls(self, urls: list[URL], context: RunContext) -> str | None:
        if not urls or Reads.PRIVATE not in context.has_read:
            return None
        words = await self._db.read(_text_from_person, context)
        for url in urls:
            if not await asyncio.to_thread(appears_in, url, words) and not await self._was_returned_by_a_tool(
                url, context
            ):
                return _ADDRESS_REASON
        return None

    async def _was_returned_by_a_tool(self, url: URL, context: RunContext) -> bool:
        """The first call to mention the address must have returned it, or already have fetched it."""
        for call in await self._db.read(_calls_mentioning, url.host, context):
            sent, is_done = "\n".join(_texts(call.args)), call.status is CallStatus.DONE
            if appears_in(url, sent):
                return is_done and call.tool == FETCH
            returned = "\n".join(_texts([call.result, call.text]))
            if is_done and await asyncio.to_thread(appears_in, url, returned):
                may_be_an_echo = call.tool not in (FETCH, SEARCH) and url.host in sent.lower()
                if not may_be_an_echo and await _returns_outside_content(call.tool, context):
                    return True
        return False


async def _returns_outside_content(name: str | None, context: RunContext) -> bool:
    """A tool that computes could have been made to put the address together."""
    with suppress(WilldoError):
        tool = await context.tools.find(name) if name and name != query_result.name else None
        return bool(tool and Reads.OUTSIDE in tool.reads and not tool.composite)
    return False


def _uses_only_words_of(query: str, words: str) -> bool:
    """English endings and stop words are ignored. Some scripts put no spaces between words."""
    words = words.casefold()
    known, stems = set(_WORD.findall(words)), set(terms(words))
    return all(
        word in known or (set(terms(word)) <= stems and word.isalpha() if word.isascii() else word in words)
        for word in _WORD.findall(query.casefold())
    )


def _text_from_person(tx: Tx, context: RunContext) -> str:
    owner, run_id = context.owner, context.run_id
    run = runs.get(tx, owner, run_id)
    answers = [one.answer.text or "" for one in questions.of_run(tx, run_id) if one.answer]
    # The goal of a job that came out of a chat was written by the model.
    request = "" if run.kind == "job" and run.thread_id else run.request
    message = messages.table.c
    query = sa.select(message.text).where(
        message.owner == owner, message.thread_id == run.thread_id, message.role == Role.USER
    )
    in_thread = tx.execute(query.order_by(message.seq.desc()).limit(_RECENT_MESSAGES)).scalars()
    return "\n".join([request, *_texts(context.written_plan), *answers, *in_thread])


def _calls_mentioning(tx: Tx, host: str, context: RunContext) -> list[StoredCall]:
    """The calls of the run and its thread that mention the host, oldest first."""
    run, call = runs.table.c, calls.table.c
    is_near = run.thread_id == context.thread_id if context.thread_id else run.id == context.run_id
    near = (
        sa.select(run.id)
        .where(run.owner == context.owner, is_near)
        .order_by(run.seq.desc())
        .limit(_RECENT_RUNS)
    )
    columns = [sa.type_coerce(column, sa.Text) for column in (call.args, call.result, call.text)]
    mentions = sa.or_(*(column.icontains(host, autoescape=True) for column in columns))
    query = calls.table.select().where(call.run_id.in_(near), mentions)
    return tx.all(StoredCall, query.order_by(call.seq).limit(_CALLS_READ))


def _texts(value: Json) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _texts(inner)
