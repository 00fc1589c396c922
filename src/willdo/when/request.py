"""Reading a whole request, such as "remind me every Monday to check the build", with no model."""

from dataclasses import dataclass, field, replace
from datetime import datetime, tzinfo
from typing import Any

from willdo.core.clock import find_zone
from willdo.core.errors import InvalidInput
from willdo.when.firing import fires
from willdo.when.phrase.message import Message
from willdo.when.phrase.parse import Parse
from willdo.when.phrase.plain import asks_nothing_else
from willdo.when.phrase.said import Unsure
from willdo.when.phrase.task import Kind, Target, read_task, title_of
from willdo.when.phrase.tokens import tokenize
from willdo.when.rule import Rule
from willdo.when.sentence import describe

MAX_REQUEST = 2000
FAULT = "The parser failed on this wording, which is a bug in willdo. Say it another way."
_GRAMMAR_FAULTS = (ValueError, LookupError)
"""Every chat turn comes through here, so a fault in the grammar must cost only this reading."""


@dataclass(frozen=True)
class Reading:
    """What a request means. Without a rule it is either `unsure` or `refused`, and `reason` says why."""

    zone: str
    rule: Rule | None = None
    title: str = ""
    instruction: str = ""
    kind: Kind = Kind.TASK
    target: Target = Target.CHAT
    reason: str = ""
    unsure: bool = False
    """A model might read what the parser could not."""
    understood: dict[str, Any] = field(default_factory=dict)
    """Rule JSON for the part that could be read, to open the form with. Never schedule it unseen."""
    leans_on_conversation: bool = False
    """The instruction needs what was said before, as in "do that every Friday"."""
    plain_reminder: bool = False
    """The text asks for a reminder and nothing else, so a chat may schedule it with no model."""
    source: str = "parser"

    @property
    def ok(self) -> bool:
        return self.rule is not None

    @property
    def refused(self) -> bool:
        """No model would help."""
        return not self.ok and not self.unsure

    @property
    def description(self) -> str:
        return describe(self.rule, self.zone) if self.rule else ""

    def to_json(self, count: int, now: datetime) -> dict[str, Any]:
        """With the next `count` fire times after `now`, in the person's zone."""
        task = {"title": self.title, "instruction": self.instruction}
        task |= {"kind": self.kind.value, "target": self.target.value}
        if not self.rule:
            return {
                "ok": False,
                "reason": self.reason,
                "unsure": self.unsure,
                **task,
                "rule": self.understood,
            }
        return {
            "ok": True,
            "fires": [
                fire.astimezone(find_zone(self.zone)).isoformat() for fire in fires(self.rule, now, count)
            ],
            "description": self.description,
            **task,
            "rule": self.rule.to_json(),
            "source": self.source,
        }


def read_request(text: str, *, now: datetime, zone: str | tzinfo) -> Reading:
    """Never raises. `now` is aware, and `zone` is the person's."""
    reading = Reading(str(zone))
    if len(text) > MAX_REQUEST:
        return replace(reading, reason=f"The request is over {MAX_REQUEST:,} characters. Shorten it.")
    if not text.strip():
        return replace(reading, reason="The request is empty. Say what to do, and when.")
    try:
        local_now = now.astimezone(find_zone(str(zone)))
    except InvalidInput as error:
        return replace(reading, reason=str(error))
    try:
        parse = Parse(Message(text, tokenize(text)), local_now)
        return _with_task(_with_rule(Reading(str(local_now.tzinfo)), parse), parse)
    except _GRAMMAR_FAULTS:
        return replace(reading, reason=FAULT, unsure=True, title=title_of(text), instruction=text.strip())


def may_be_plain_reminder(text: str) -> bool:
    """Many times quicker than reading it, and never false for a plain reminder."""
    try:
        return len(text) <= MAX_REQUEST and Message(text, tokenize(text)).ask is not None
    except _GRAMMAR_FAULTS:
        return False


def _with_rule(reading: Reading, parse: Parse) -> Reading:
    try:
        rule = parse.rule()
    except Unsure as doubt:
        return replace(reading, reason=str(doubt), unsure=True, understood=parse.understood())
    except InvalidInput as error:
        return replace(reading, reason=str(error), understood=parse.understood())
    except OverflowError:
        return replace(reading, reason="That is too far away. Choose a time in the next hundred years.")
    return replace(reading, rule=rule, understood=rule.to_json())


def _with_task(reading: Reading, parse: Parse) -> Reading:
    message = parse.message
    if not parse.used and not message.ask:
        return replace(reading, title=title_of(message.text), instruction=message.text.strip())
    task = read_task(message, parse.used)
    complete = reading.ok and task.kind is Kind.REMINDER and not task.leans_on_conversation
    return replace(
        reading,
        title=title_of(task.instruction),
        instruction=task.instruction,
        kind=task.kind,
        target=task.target,
        leans_on_conversation=task.leans_on_conversation,
        plain_reminder=complete and asks_nothing_else(message, parse.used),
    )
