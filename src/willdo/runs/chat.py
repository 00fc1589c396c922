"""Taking in what a client sends for a thread: its new messages, its copy of the state, and so a turn."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from willdo.agent.shared_state import merge_notes, merge_preferences, state_for_client
from willdo.core.messages import Message, Role
from willdo.core.values import JsonObject, new_id, shorten
from willdo.runs.resending import another_try
from willdo.runs.service import Runs
from willdo.runs.turns import Turns, TurnSpec
from willdo.store import full_text, messages, notices, people, revisions, runs, threads
from willdo.store.database import Tx
from willdo.store.paging import Slice
from willdo.store.runs import NewRun, Run
from willdo.tools.tool import Reads

_TITLE_CHARACTERS = 60


@dataclass(frozen=True)
class ChatInput:
    owner: str
    thread_id: str
    messages: Sequence[Message]
    """May repeat the thread's history. Stored messages win."""
    state: JsonObject | None = None
    client_tools: tuple[JsonObject, ...] = ()
    context: tuple[str, ...] = ()
    typed: str | None = None
    """The person's own words, if the rest of their last message is outside content."""
    reply_to: str | None = None
    """The channel that it was said on."""
    resumes: str | None = None
    """The run whose questions came answered with this."""
    asked_as: str | None = None
    """The client's own id for this request."""
    run_id: str = field(default_factory=new_id)
    """The id that a new turn gets, known beforehand so that it can be watched from its start."""


def take_in(tx: Tx, service: Runs, said: ChatInput) -> Run | None:
    """The run that answers what was said: a new turn, the one still at work on it, or none."""
    known = messages.places(tx, said.owner, said.thread_id, [message.id for message in said.messages])
    new = list({message.id: message for message in said.messages if message.id not in known}.values())
    brings_news = any(message.role is not Role.ASSISTANT for message in new)
    if not brings_news and (joined := _under_way(tx, said)):
        return joined
    if new:
        if said.reply_to:  # A client's thread was made as its state was exchanged. A channel has no state.
            threads.add(tx, said.owner, said.thread_id, _title(new))
        known[said.messages[-1].id] = messages.add(tx, said.owner, said.thread_id, new)
    # A client may put its tool's result beside the call, before words that willdo has added since.
    is_asking = bool(said.messages) and said.messages[-1].role is not Role.ASSISTANT
    if not is_asking and not (new and new[-1].role is Role.TOOL):
        return None
    spec = TurnSpec(
        through=known[said.messages[-1].id],
        client_tools=said.client_tools,
        context=said.context,
        reply_to=said.reply_to,
        message_id=said.messages[-1].id,
        asked_as=said.asked_as,
        follows=said.resumes,
    )
    fresh = spec if new else another_try(tx, said.owner, said.thread_id, spec)
    return service.accept(tx, _order(said, fresh)) if fresh else None


def _under_way(tx: Tx, said: ChatInput) -> Run | None:
    return (
        runs.get(tx, said.owner, said.resumes)
        if said.resumes
        else active_turn(tx, said.owner, said.thread_id)
    )


def _order(said: ChatInput, spec: TurnSpec) -> NewRun:
    request = next((message.text for message in reversed(said.messages) if message.role is Role.USER), "")
    return NewRun(
        id=said.run_id,
        owner=said.owner,
        kind=Turns.name,
        background=False,
        request=said.typed or request,
        has_read=tuple(Reads) if said.typed else (),
        spec=spec.model_dump(),
        thread_id=said.thread_id,
    )


def active_turn(tx: Tx, owner: str, thread_id: str) -> Run | None:
    latest = runs.listed(tx, owner, Slice(limit=1), thread_id=thread_id, kind=Turns.name).items
    return latest[0] if latest and not latest[0].finished_at else None


def exchange_state(tx: Tx, said: ChatInput) -> JsonObject:
    """Apply the client's changes to the person's state, and return the state that the client now gets."""
    person, sent = people.get(tx, said.owner, lock=True), said.state or {}
    thread = threads.find(tx, said.owner, said.thread_id)
    # A client with no messages is only loading the thread, so it was never given its state.
    given = thread.state if thread and (said.messages or said.resumes) else None
    preferences = merge_preferences(person.preferences, given, sent)
    notes = merge_notes(person.notes, given, sent)
    if (preferences, notes) != (person.preferences, person.notes):
        people.change(tx, said.owner, preferences=preferences, notes=notes)
    state = state_for_client(preferences, notes, sent or (thread and thread.state) or {})
    title = (thread and thread.title) or _title(said.messages)
    if not thread:
        threads.add(tx, said.owner, said.thread_id, title, state)
    elif (state, title) != (thread.state, thread.title):
        threads.change(tx, said.owner, said.thread_id, state=state, title=title)
    return state


def remove_thread(tx: Tx, service: Runs, owner: str, thread_id: str) -> None:
    """Its runs and their notices go too, since they hold what was said. A job that is at work goes on."""
    threads.get(tx, owner, thread_id)
    active = runs.listed(tx, owner, Slice(limit=1_000), active=True, thread_id=thread_id, background=False)
    for turn in active.items:
        service.cancel_in(tx, owner, turn.id)
    revisions.erase_of_thread(tx, owner, thread_id)
    runs.remove_of_thread(tx, owner, thread_id)
    notices.remove(tx, owner, thread_id=thread_id, schedule_id=None)
    threads.remove(tx, owner, thread_id)
    full_text.purge(tx, messages.table)


def _title(said: Sequence[Message]) -> str:
    first = next((message.text for message in said if message.role is Role.USER), "")
    return shorten(" ".join(first[:1_000].split()), _TITLE_CHARACTERS)
