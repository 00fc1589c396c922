"""What the planner is told beside the request: all that a chat turn would know."""

from collections.abc import Sequence
from dataclasses import dataclass

from willdo.agent import briefing
from willdo.core.config import Config
from willdo.core.messages import Message, Role
from willdo.core.values import JsonObject, as_text, shorten
from willdo.plans import PlannerBackground
from willdo.store import messages, people, result_shapes, runs, thread_history
from willdo.store.connect import retry_outages
from willdo.store.database import Reader, Tx
from willdo.store.paging import Slice
from willdo.tools.tool import RunContext

_MESSAGES_READ = 12
_MESSAGE_CHARACTERS = 1_500


@dataclass(frozen=True)
class PlanBriefing:
    db: Reader
    config: Config
    sections: Sequence[briefing.Section]

    async def __call__(self, context: RunContext) -> PlannerBackground:
        person, spec, said, shapes = await retry_outages(lambda: self.db.read(_stored, context))
        address = self.config.settings.mail.address if person.id == people.OWNER else None
        in_thread = await retry_outages(
            lambda: self.db.read(thread_history.has_read, context.owner, context.thread_id)
        )
        briefing.mark_prompt(context, person, in_thread, address, spec.get("context"))
        about = [
            briefing.about_preferences(person.preferences),
            address and f"Their own mail address is {address}.",
            briefing.listing("Their notes", person.notes),
        ]
        situation = [
            *[await section(context) for section in self.sections],
            briefing.about_context(spec.get("context", ()), 2_000),
            briefing.listing("The conversation so far", [line for one in said if (line := _line(one))]),
        ]
        return PlannerBackground(
            person="\n".join(filter(None, about)),
            situation="\n".join(filter(None, situation)),
            attachments=next((one.attachments for one in reversed(said) if one.attachments), ()),
            shapes=shapes,
        )


def _stored(
    tx: Tx, context: RunContext
) -> tuple[people.Person, JsonObject, list[Message], dict[str, JsonObject]]:
    owner, part = context.owner, Slice(limit=_MESSAGES_READ)
    said = messages.newest(tx, owner, context.thread_id, part).items if context.thread_id else []
    spec = runs.get(tx, owner, context.run_id).spec
    return people.get(tx, owner), spec, list(reversed(said)), result_shapes.of_person(tx, owner)


def _line(message: Message) -> str:
    """What tools returned is left out. The planner sees results only when a plan asks to look at them."""
    if message.role is Role.TOOL:
        return ""
    calls = [
        f"[called {call.name} with {as_text(call.args)}]"
        for call in message.tool_calls
        if call.name != "plan"
    ]
    text = " ".join(filter(None, [message.text, *calls]))
    speaker = "Person" if message.role is Role.USER else "You"
    return text and f"{speaker}: {shorten(text, _MESSAGE_CHARACTERS)}"
