"""The questions that wait for a person, and answering them."""

from fastapi import APIRouter
from pydantic import Field, StrictBool

from willdo.core import limits
from willdo.core.calls import Answer
from willdo.core.values import JsonObject
from willdo.runs.service import Runs
from willdo.server.identity import Me
from willdo.server.params import Body, Part
from willdo.server.views import QuestionView
from willdo.store import questions
from willdo.store.paging import Page


class GivenAnswer(Body):
    text: str | None = Field(default=None, max_length=limits.GOAL_CHARACTERS)
    """The answer in words, or the reason for a denial."""
    approved: StrictBool | None = None
    args: JsonObject | None = None
    """All the arguments of an edited call, or the values of a form."""
    always: StrictBool = False
    """Allow this tool from now on."""


def routes(service: Runs) -> APIRouter:
    router = APIRouter(prefix="/api/questions", tags=["questions"])

    @router.get("")
    async def list_questions(me: Me, part: Part) -> Page[QuestionView]:
        page = await service.db.read(questions.open_for, me.id, part)
        return Page(items=[QuestionView.of(question) for question in page.items], next=page.next)

    @router.post("/{question_id}/answer")
    async def answer_question(me: Me, question_id: str, answer: GivenAnswer) -> QuestionView:
        return QuestionView.of(await service.answer(me.id, question_id, Answer(**dict(answer))))

    return router
