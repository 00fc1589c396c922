"""A letter as the messages that carry it, and what the buttons under a question mean."""

import json
import unicodedata

from willdo.channels.letters import Letter
from willdo.channels.telegram.markdown import from_markdown
from willdo.channels.telegram.styled import Styled
from willdo.channels.telegram.wire import Button, Post
from willdo.core.calls import QuestionKind
from willdo.core.values import Json, shorten
from willdo.store.questions import Question

LONGEST_TEXT = 40_000
MOST_OPTION_BUTTONS = 12
_LONGEST_LABEL = 40
_DROPPED_BY_TELEGRAM = "\u2028\u2029\u030a\u0333\u033f"
_YES_AND_NO = {
    QuestionKind.APPROVAL: ("Approve", "Deny"),
    QuestionKind.UNKNOWN_OUTCOME: ("Run it again", "Leave it"),
    QuestionKind.ELICITATION: ("Accept", "Decline"),
}


def posts_for(letter: Letter) -> list[Post]:
    if letter.question:
        content, buttons = _asking(letter.question, letter.page)
    else:
        content, buttons = _bounded(letter.text, letter.page), ()
    *earlier, last = list(content.parts()) or [Styled("(Nothing was said.)")]
    return [*map(Post, earlier), Post(last, buttons)]


def _bounded(text: str, page: str) -> Styled:
    content = from_markdown(text[:LONGEST_TEXT])
    if len(text) > LONGEST_TEXT:
        content.break_lines(2)
        content.write(f"The rest is at {page}")
    return content


def _asking(question: Question, page: str) -> tuple[Styled, tuple[Button, ...]]:
    if question.kind is QuestionKind.QUESTION:
        return _open_question(question, page)
    yes, no = _YES_AND_NO[question.kind]
    accept, refuse = Button(yes, f"{question.id}:yes"), Button(no, f"{question.id}:no")
    whole = question.text + json.dumps(question.args, ensure_ascii=False) + (question.detail or "")
    if len(whole) > LONGEST_TEXT:
        # Nothing can be approved from a part of it.
        excuse = f"{shorten(question.text, 500)}\n\nThis is too long to show here. Read it at {page}"
        return Styled(excuse), (refuse,)
    content = _in_full(question)
    fields = list((question.form or {}).get("properties", ()))
    if fields:
        content.write(
            "Reply to this message to answer." if len(fields) == 1 else f"Fill in its form at {page}"
        )
    elif question.kind is QuestionKind.APPROVAL and question.args:
        content.write(f"To change it first, open {page}")
    return content, (refuse,) if fields else (accept, refuse)


def _open_question(question: Question, page: str) -> tuple[Styled, tuple[Button, ...]]:
    options = question.options
    fit = len(options) <= MOST_OPTION_BUTTONS and all(
        0 < len(one.strip()) <= _LONGEST_LABEL for one in options
    )
    numbered = [f"{number}. {option}" for number, option in enumerate(options, 1)]
    content = _bounded(
        "\n\n".join([question.text, question.detail or "", "" if fit else "\n".join(numbered)]), page
    )
    content.break_lines(2)
    content.write("Reply to this message to answer.", "italic")
    labels = (options if fit else numbered)[:MOST_OPTION_BUTTONS]
    return content, tuple(
        Button(shorten(label, _LONGEST_LABEL), f"{question.id}:{place}") for place, label in enumerate(labels)
    )


def _in_full(question: Question) -> Styled:
    content = Styled()
    content.write(_visible(question.text), "bold")
    for name, value in (question.args or {}).items():
        content.break_lines(2)
        content.write(f"{_visible(name)}:\n")
        content.write(_visible(_as_written(value)), "pre")
    content.break_lines(2)
    content.extend(from_markdown(_visible(question.detail or "")))
    content.break_lines(2)
    return content


def _as_written(value: Json) -> str:
    is_plain = isinstance(value, str) and value.strip()
    return value if is_plain else json.dumps(value, ensure_ascii=False)


def _visible(text: str) -> str:
    """Characters that would be dropped, unseen, or able to reorder what is around them are spelt out."""
    hidden = {one for one in set(text) - {"\n", "\t"} if unicodedata.category(one) in ("Cc", "Cf", "Cs")}
    return text.translate({ord(one): f"<U+{ord(one):04X}>" for one in hidden.union(_DROPPED_BY_TELEGRAM)})
