"""Reading what a person answered, and closing their question with it."""

from contextlib import suppress

from willdo.core.calls import Answer, QuestionKind
from willdo.core.errors import InvalidInput, NotFound, Unavailable
from willdo.core.values import JsonObject
from willdo.store import questions
from willdo.store.database import Tx
from willdo.store.questions import Question
from willdo.tools.schemas import check_arguments, parse_form_answer
from willdo.tools.tool import Audience, Toolbox

_YES_OR_NO = dict.fromkeys(["y", "yes", "ok", "okay", "approve"], True) | dict.fromkeys(
    ["n", "no", "deny"], False
)


async def understood(question: Question, answer: Answer, tools: Toolbox) -> Answer:
    """The answer in the form that its question needs. A bad one is refused, and the question stays open."""
    if answer.always and not (question.kind is QuestionKind.APPROVAL and question.tool and answer.approved):
        raise InvalidInput('"always" goes with approving a tool call. Leave it out here.')
    if question.kind is QuestionKind.QUESTION:
        return _as_words(answer)
    if question.kind is QuestionKind.ELICITATION:
        return parse_form_answer(question.form, answer)
    if answer.approved is None:
        answer = _as_decision(answer)
    if answer.approved and answer.args is not None and answer.args != question.args:
        await _check_edit(question, answer.args, tools)
    return answer


def record_answer(tx: Tx, question: Question, answer: Answer) -> bool:
    """False when another answer came first. "Always" also approves the run's other calls of that tool."""
    if not questions.close(tx, question, answer):
        return False
    for other in questions.open_in(tx, [question.run_id]) if answer.always else ():
        if other.kind is QuestionKind.APPROVAL and other.tool == question.tool:
            questions.close(tx, other, Answer(approved=True))
    return True


def _as_words(answer: Answer) -> Answer:
    if answer.text and answer.text.strip():
        return Answer(text=answer.text)
    if answer.approved is None:
        raise InvalidInput('This question needs words. Send {"text": "..."}.')
    return Answer(text="Yes." if answer.approved else "No.")


def _as_decision(answer: Answer) -> Answer:
    approved = _YES_OR_NO.get((answer.text or "").strip(" .!\n").lower())
    if approved is None:
        raise InvalidInput('This needs a yes or a no. Send {"approved": true} or {"approved": false}.')
    return Answer(approved=approved, args=answer.args)


async def _check_edit(question: Question, args: JsonObject, tools: Toolbox) -> None:
    if question.kind is not QuestionKind.APPROVAL or not question.tool:
        raise InvalidInput("This can be approved or denied, not edited. Leave out the arguments.")
    for audience in (Audience.JOB, Audience.PLAN, Audience.CHAT, Audience.SCHEDULED):
        with suppress(NotFound):
            check_arguments(await tools.for_audience(audience).find(question.tool), args)
            return
    raise Unavailable(f"{question.tool} is not there to check the edit against. See `willdo tools`.")
