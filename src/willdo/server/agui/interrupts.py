"""Open questions as AG-UI interrupts."""

from collections.abc import Sequence

from ag_ui import core as ag

from willdo.core.calls import QuestionKind
from willdo.runs import keys
from willdo.server.views import QuestionView
from willdo.store import calls, messages
from willdo.store.database import Tx
from willdo.store.paging import Slice
from willdo.store.questions import Question
from willdo.store.runs import Run

_WORDS = {"type": "object", "properties": {"text": {"type": "string"}}, "required": ["text"]}
_DECISION = {
    "type": "object",
    "properties": {
        "approved": {"type": "boolean"},
        "editedArgs": {"type": "object"},
        "reason": {"type": "string"},
        "always": {"type": "boolean"},
    },
    "required": ["approved"],
}


def interrupts(tx: Tx, run: Run, questions: Sequence[Question]) -> list[ag.Interrupt]:
    """A question about a step of a plan has no tool call of its own, so it is not tied to one."""
    recent = messages.newest(tx, run.owner, run.thread_id or "", Slice()).items
    tool_calls = {call.id for message in recent for call in message.tool_calls}
    direct = {call.key: call.step for call in calls.of_run(tx, run.id) if call.step in tool_calls}
    return [_interrupt(question, direct.get(keys.call_of(question.key))) for question in questions]


def _interrupt(question: Question, tool_call_id: str | None) -> ag.Interrupt:
    is_decision = question.kind in (QuestionKind.APPROVAL, QuestionKind.UNKNOWN_OUTCOME)
    return ag.Interrupt(
        id=question.id,
        reason=("tool_call" if tool_call_id else "confirmation") if is_decision else "input_required",
        message=question.text,
        tool_call_id=tool_call_id,
        response_schema=_DECISION if is_decision else question.form or _WORDS,
        metadata=QuestionView.of(question).model_dump(mode="json", exclude_none=True),
    )
