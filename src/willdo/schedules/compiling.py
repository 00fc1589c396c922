"""A request becomes a reading: by the parser where that is sure, and otherwise by the model.

The model is asked for the timing in plain English, which the parser then reads: a small model can translate,
and cannot fill in a rule's fields. Those are accepted too, for prompts that ask for them.
"""

from dataclasses import dataclass, replace
from datetime import datetime

from willdo.core.clock import find_zone
from willdo.core.errors import InvalidInput, NoModel, WilldoError, explain
from willdo.core.messages import Message, Role
from willdo.core.model import Model, Reply, Request
from willdo.core.prompts import Prompts
from willdo.core.values import shorten
from willdo.schedules.replies import read_reply
from willdo.when import Reading, read_request

ATTEMPTS = 2
REPLY_TOKENS = 4_000
"""Far more than the JSON takes, since some models think first."""


@dataclass(frozen=True)
class Compiler:
    model: Model
    prompts: Prompts
    key: str = "compile"

    async def compile(self, request: str, now: datetime, zone: str, conversation: str = "") -> Reading:
        """This never fails. Without a rule, the reading holds what was understood and the reason."""
        parsed = read_request(request, now=now, zone=zone)
        if not (parsed.unsure or (parsed.ok and parsed.leans_on_conversation and conversation)):
            return parsed
        try:
            return await self._by_model(request, parsed, now, conversation)
        except NoModel:
            return parsed
        except WilldoError as error:
            return replace(parsed, rule=None, reason=f"{parsed.reason} {explain(error)}".strip())

    async def _by_model(self, request: str, parsed: Reading, now: datetime, conversation: str) -> Reading:
        if not (system := self.prompts.render("schedule_compile")):
            return parsed
        talk = [Message(role=Role.USER, text=_question(request, now, parsed.zone, conversation))]
        for attempt in range(ATTEMPTS):
            reply = await self._ask(f"{self.key}/{attempt}", system, talk)
            try:
                return read_reply(reply, parsed, now)
            except InvalidInput as error:
                problem = str(error)
            talk = [
                *talk,
                Message(role=Role.ASSISTANT, text=shorten(reply.text, 1_500) or "(nothing)"),
                Message(role=Role.USER, text=f"{problem}\nWrite the whole JSON object again, corrected."),
            ]
        raise InvalidInput(f"The model could not read it either: {problem}")

    async def _ask(self, key: str, system: str, talk: list[Message]) -> Reply:
        room = min(REPLY_TOKENS, await self.model.window() // 2)
        return await self.model.reply(
            Request(key, "schedule", system, talk, max_tokens=room, temperature=0, reads_reasoning=True)
        )


def _question(request: str, now: datetime, zone: str, conversation: str) -> str:
    earlier = conversation and f"Conversation:\n{conversation}\n"
    return f"Now: {now.astimezone(find_zone(zone)):%A %Y-%m-%d %H:%M}, {zone}\n\n{earlier}Request: {request}"
