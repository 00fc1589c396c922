"""See and answer the questions and approvals that wait for you."""

import click

from willdo.cli.asking import described, how_to_answer, parse_args
from willdo.cli.connection import connect
from willdo.cli.ids import whole_id
from willdo.cli.nouns import joined, limit_option, noun
from willdo.cli.outcomes import follow_option, show_run
from willdo.cli.output import Json, json_option, moment, say, show


@click.command()
@limit_option
@json_option
def listing(limit: int) -> None:
    """List the open questions, with all that is at stake in each."""
    questions = connect().items("/api/questions", limit)
    show({"items": questions}, lambda: _say_all(questions))


command = noun(listing)


@command.command()
@click.argument("question", metavar="ID")
@click.argument("text", nargs=-1, required=True)
@follow_option
@json_option
def answer(question: str, text: tuple[str, ...], follow: bool) -> None:
    """Answer a question in words."""
    _send(question, {"text": joined(text)}, "Answered", follow)


@command.command()
@click.argument("question", metavar="ID")
@click.option("--args", metavar="JSON", help="All the arguments to use instead, or the values of a form.")
@click.option("--always", is_flag=True, help="Allow this tool from now on.")
@follow_option
@json_option
def approve(question: str, args: str | None, always: bool, follow: bool) -> None:
    """Let a call go out. If its outcome is unknown, this repeats it."""
    edited = None if args is None else parse_args(args)
    _send(question, {"approved": True, "args": edited, "always": always}, "Approved", follow)


@command.command()
@click.argument("question", metavar="ID")
@click.argument("reason", nargs=-1)
@follow_option
@json_option
def deny(question: str, reason: tuple[str, ...], follow: bool) -> None:
    """Refuse a call. The model is told the reason."""
    _send(question, {"approved": False, "text": joined(reason) if reason else None}, "Denied", follow)


def _send(typed: str, body: Json, done: str, follow: bool) -> None:
    api = connect()
    name = whole_id(api, "/api/questions", typed, "open question")
    question = api.post(f"/api/questions/{name}/answer", body)
    if follow:
        show_run(api, question["run_id"], follow)
    else:
        show(question, f"{done}. `willdo runs show {question['run_id']} --follow` shows how it goes on.")


def _say_all(questions: list[Json]) -> None:
    if not questions:
        say("No question is open.")
    for place, question in enumerate(questions):
        heading = f"{question['id']}  {moment(question['created_at'])}  run {question['run_id']}"
        say(f"\n{heading}" if place else heading, bold=True)
        say(described(question))
        say(how_to_answer(question), dim=True)
