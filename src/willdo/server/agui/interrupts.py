"""Open questions as AG-UI interrupts, and resumes as their answers."""

import logging
from collections.abc import Sequence
from contextlib import suppress

from ag_ui import core as ag

from willdo.core.calls import Answer, QuestionKind
from willdo.core.errors import InvalidInput, NotFound
from willdo.core.values import JsonObject, as_text
from willdo.runs import keys
from willdo.runs.turns import Turns
from willdo.server.views import QuestionView
from willdo.store import calls, messages, questions, runs
from willdo.store.database import Tx
from willdo.store.paging import Slice
from willdo.store.questions import Question

log = logging.getLogger(__name__)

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


def open_on_thread(tx: Tx, owner: str, thread_id: str) -> list[Question]:
    """Of all its turns, since an earlier one may still wait."""
    if not questions.count_open(tx, owner):
        return []
    turns = runs.listed(tx, owner, Slice(), active=True, thread_id=thread_id, kind=Turns.name).items
    return questions.open_in(tx, [turn.id for turn in turns])


def interrupts(tx: Tx, owner: str, thread_id: str, asked: Sequence[Question]) -> list[ag.Interrupt]:
    recent = messages.newest(tx, owner, thread_id, Slice()).items
    tool_calls = {call.id for message in recent for call in message.tool_calls}
    # A question about a step of a plan has no tool call of its own, so it is not tied to one.
    direct = {
        (run_id, call.key): call.step
        for run_id in {question.run_id for question in asked}
        for call in calls.of_run(tx, run_id)
        if call.step in tool_calls
    }
    return [_interrupt(one, direct.get((one.run_id, keys.call_of(one.key)))) for one in asked]


def interrupted(tx: Tx, owner: str, thread_id: str, resume: ag.ResumeEntry) -> Question | None:
    """The question that a resume names, if it was asked on this thread."""
    with suppress(NotFound):
        question = questions.get(tx, owner, resume.interrupt_id)
        if runs.get(tx, owner, question.run_id).thread_id == thread_id:
            return question
    log.warning("An AG-UI client resumed an interrupt that its thread never had. The entry was left out.")
    return None


def answer_in(resume: ag.ResumeEntry, question: Question) -> Answer:
    payload = resume.payload
    if resume.status == "cancelled":
        return Answer(approved=False)
    if isinstance(payload, bool | None):
        return Answer(approved=payload)
    if not isinstance(payload, dict):
        return Answer(text=as_text(payload))
    signs_of_decision = {"approved", "editedArgs"} - set((question.form or {}).get("properties", ()))
    if question.kind is QuestionKind.ELICITATION and not payload.keys() & signs_of_decision:
        return Answer(approved=True, args=payload)
    return _decision(payload)


def _decision(payload: JsonObject) -> Answer:
    approved, args = payload.get("approved"), payload.get("editedArgs")
    if not isinstance(approved, bool | None) or not isinstance(args, dict | None):
        raise InvalidInput("In a resume, `approved` is true or false, and `editedArgs` is an object.")
    text, always = payload.get("text") or payload.get("reason"), payload.get("always") is True
    return Answer(text=as_text(text) if text else None, approved=approved, args=args, always=always)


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
