"""A chat turn: the loop on the fast tier, over a stored thread."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from datetime import datetime
from functools import partial
from typing import TypeAlias

from willdo.agent import briefing
from willdo.agent.history import results_beside_calls, split_history, summarise, with_times
from willdo.agent.loop import Prompt, StopReason, run_loop
from willdo.core.config import Config
from willdo.core.events import MessageAdded
from willdo.core.messages import Message, Role, ToolCall
from willdo.core.model import Reply, ToolSpec, estimate_tokens
from willdo.core.values import JsonObject, Record, as_text
from willdo.runs.job_tools import HandingOver
from willdo.runs.jobs import ActiveJob, Jobs, active_jobs
from willdo.runs.kind import RunHandler, RunResult, outcome_text, tell
from willdo.runs.watch import standing
from willdo.store import messages, people, runs, thread_history, threads
from willdo.store.database import Database, Tx
from willdo.store.runs import Run, RunStatus
from willdo.store.thread_history import DatedMessage
from willdo.tools.catalogue import Catalogue, CatalogueToolbox
from willdo.tools.tool import Audience, RunContext, Tool, Toolbox

Shortcut: TypeAlias = Callable[[RunContext, datetime], ToolCall | None]
"""Given a turn and when it was said, the one call that it plainly asks for, if code can tell."""
Courier: TypeAlias = Callable[[Tx, Run], bool]
"""Takes an ended turn's reply back to where the turn came from, and says whether it did."""

MOST_HISTORY_TOKENS = 24_000
LONGEST_SUMMARY = 4_000
JOBS_IN_PROMPT = 8
_LOOK_SECONDS = 0.1


class TurnSpec(Record):
    through: int
    """The last message of the thread that this turn sees."""
    message_id: str | None = None
    """The message that it answers."""
    asked_as: str | None = None
    """The client's own id for the request."""
    follows: str | None = None
    """The turn that the same request resumed. This one waits for it, and sees what it wrote."""
    client_tools: tuple[JsonObject, ...] = ()
    context: tuple[str, ...] = ()
    reply_to: str | None = None
    """The channel that it was said on."""


class Turns(RunHandler):
    name = "turn"
    audience = Audience.CHAT

    def __init__(
        self,
        db: Database,
        config: Config,
        catalogue: Catalogue,
        jobs: Jobs,
        sections: Sequence[briefing.Section],
    ) -> None:
        self.shortcuts: list[Shortcut] = []
        self.couriers: list[Courier] = []
        self._db = db
        self._config = config
        self._catalogue = catalogue
        self._jobs = jobs
        self._sections = sections

    async def work(self, run: Run, context: RunContext) -> RunResult:
        outcome = await run_loop(await self._brief(run, context), context)
        if outcome.stop is StopReason.ANSWERED:
            return RunResult(RunStatus.DONE, outcome.text)
        return RunResult(RunStatus.FAILED, error=outcome.text, reason=outcome.stop)

    def toolbox(self, tools: Toolbox) -> Toolbox:
        return HandingOver(tools, self._jobs)

    def report(self, tx: Tx, run: Run, watched: bool) -> None:
        """Someone who watched has seen it all. Someone who left gets it in the inbox."""
        if not any(courier(tx, run) for courier in self.couriers) and not watched:
            tell(tx, run, outcome_text(run), in_thread=False)

    async def _brief(self, run: Run, context: RunContext) -> Prompt:
        spec, thread_id = TurnSpec.model_validate(run.spec), run.thread_id or ""
        # Polled, since a watcher would count as the person having seen how that turn ended.
        while spec.follows and not (await self._db.read(standing, run.owner, spec.follows)).is_at_rest:
            await asyncio.sleep(_LOOK_SECONDS)
        person, thread, stored, jobs, is_private = await self._db.read(_situation, run.owner, thread_id)
        briefing.mark_private(context, person, is_private, spec.context, jobs)
        keep = self._keeper(run, context, {message.id for message in stored if message.run_id == run.id})
        said = _seen(stored, spec)
        if opening := self._opening(run, context, said):
            return Prompt(
                "chat",
                "",
                [Message(role=Role.USER, text=run.request)],
                [],
                2,
                opening=opening,
                keep=keep,
                tells_time=False,
            )

        window = await context.model.window()
        tools = await chat_tools(context.tools, _topic(said, run), window, has_jobs=bool(jobs))
        toolbox = self._catalogue.toolbox(run.owner, self.audience)
        missing = await toolbox.missing()
        sections = [
            briefing.about_preferences(person.preferences),
            briefing.about_notes(person.notes),
            briefing.about_context(spec.context, window),
            *[await section(context) for section in self._sections],
            briefing.listing("Active jobs", [job.line() for job in jobs]),
            briefing.listing("Tools that cannot be used now", missing),
        ]
        prompt = context.prompts.render("chat")
        fixed = estimate_tokens(prompt + "".join(sections) + as_text(spec.client_tools))
        room = window * 5 // 8 - fixed - sum(tool.tokens for tool in tools)
        summary, history = await self._fold(run, thread, said, min(room, MOST_HISTORY_TOKENS), window)
        earlier = summary and f"Earlier in this conversation:\n{summary}"
        today = context.clock().astimezone(context.zone)
        return Prompt(
            purpose="chat",
            system=briefing.system_message(prompt, today, [earlier, *sections]),
            history=results_beside_calls(with_times(history, context.zone))
            or [Message(role=Role.USER, text=run.request)],
            tools=tools,
            rounds=self._config.settings.runs.chat_rounds,
            client_tools=[ToolSpec(**tool) for tool in spec.client_tools],
            keep=keep,
            tells_time=False,
            caveat=partial(_caveat, toolbox, said) if missing else None,
        )

    def _opening(self, run: Run, context: RunContext, said: Sequence[Message]) -> Reply | None:
        if said and (said[-1].role is not Role.USER or said[-1].attachments or said[-1].text != run.request):
            return None
        calls = (shortcut(context, run.created_at) for shortcut in self.shortcuts)
        return next((Reply(tool_calls=(call,)) for call in calls if call), None)

    async def _fold(
        self, run: Run, thread: threads.Thread, said: Sequence[DatedMessage], tokens: int, window: int
    ) -> tuple[str, Sequence[DatedMessage]]:
        folded, kept = split_history(said, max(tokens, window // 8))
        if not folded:
            return thread.summary, kept
        summary = summarise(thread.summary, folded, min(window // 3, LONGEST_SUMMARY))
        await self._db.write(
            threads.change, run.owner, thread.id, summary=summary, summary_through=folded[-1].seq
        )
        return summary, kept

    def _keeper(self, run: Run, context: RunContext, kept: set[str]) -> Callable[[Message], Awaitable[None]]:
        def store(tx: Tx, message: Message) -> bool:
            if is_driver := runs.change_as_driver(tx, run.id, run.leg):
                messages.add(tx, run.owner, run.thread_id or "", [message])
            return is_driver

        async def keep(message: Message) -> None:
            message = message.model_copy(update={"run_id": run.id})
            if message.id not in kept and await self._db.write_retrying(store, message):
                kept.add(message.id)
                context.emit(MessageAdded(message))

        return keep


async def chat_tools(tools: Toolbox, topic: str, window: int, has_jobs: bool) -> list[Tool]:
    chosen = await tools.select(topic, briefing.room_for_tools(window))
    return [tool for tool in chosen if has_jobs or tool.name not in ("reply_to_job", "cancel_job")]


def _situation(
    tx: Tx, owner: str, thread_id: str
) -> tuple[people.Person, threads.Thread, list[DatedMessage], list[ActiveJob], bool]:
    thread = threads.get(tx, owner, thread_id)
    stored = thread_history.messages_after(tx, owner, thread_id, thread.summary_through)
    is_private = thread_history.holds_private(tx, owner, thread_id)
    return people.get(tx, owner), thread, stored, active_jobs(tx, owner, JOBS_IN_PROMPT), is_private


def _seen(stored: Sequence[DatedMessage], spec: TurnSpec) -> list[DatedMessage]:
    said = [one for one in stored if one.seq <= spec.through]
    since = [one for one in stored[len(said) :] if spec.follows and one.run_id == spec.follows]
    return [*said[:-1], *since, *said[-1:]]


async def _caveat(toolbox: CatalogueToolbox, said: Sequence[Message]) -> str:
    """The person hears once in a thread of each server that a turn had to do without to its end.

    The cause is left to `willdo tools`, since a server wrote it, and a reply is shown as Markdown.
    """
    states = [sentence.partition(". ")[0].removesuffix(".") + "." for sentence in await toolbox.missing()]
    replies = [message.text for message in said if message.role is Role.ASSISTANT]
    news = [state for state in states if not any(state in reply for reply in replies)]
    return f"({' '.join(news)} I went on without {'it' if len(news) == 1 else 'them'}.)" if news else ""


def _topic(said: Sequence[Message], run: Run) -> str:
    """What tools are chosen by. "Do the same for Paris" says little without the turn before it."""
    recent = [message.text[:2_000] for message in said if message.role is Role.USER][-2:]
    return "\n".join(reversed(recent)) or run.request
