"""Runs that stand still: how one ended, what it did, and a list of them."""

import json
import sys
from collections.abc import Callable
from typing import NoReturn

import click

from willdo.cli.api import Api
from willdo.cli.asking import described, how_to_answer
from willdo.cli.exits import Exit
from willdo.cli.output import Json, moment, note, one_line, print_json, say, show, wants_json

_RESULT_CHARACTERS = 500

follow_option = click.option(
    "-f", "--follow", is_flag=True, help="Watch it to its end, and answer what it asks."
)


def finish(run: Json) -> NoReturn:
    """Ends a command that has followed a run."""
    if wants_json():
        print_json(run)
    sys.exit(explain(run))


def explain(run: Json) -> Exit:
    """Says what stands between a followed run and its being done."""
    if run["status"] == "waiting":
        for question in run["questions"]:
            note(f"Waiting: {described(question)}\n{how_to_answer(question)}")
        return Exit.WAITING
    if run["status"] == "cancelled":
        note("Cancelled.", fg="yellow")
    elif (error := _further_error(run)) and error not in (run["answer"] or ""):
        note(error, fg="red")
    return Exit.DONE if run["status"] == "done" else Exit.FAILED


def note_outcome(run: Json) -> None:
    """What the run's calls left undone and changed. That nothing was is said only after a model's words."""
    if run["undone"] or run["changes"] or run["rehearsal"] or run["usage"]["model_calls"]:
        _write_outcome(run, note)


def _write_outcome(run: Json, write: Callable[..., None]) -> None:
    for line in run["outcome"] or ():
        is_quiet = line["status"] in ("done", "unchanged")
        is_fault = line["status"] in ("failed", "denied", "unknown")
        write(line["text"].replace("`", ""), fg="red" if is_fault else None, dim=is_quiet)


def _further_error(run: Json) -> str | None:
    """The run's error, unless it only repeats the lines of its outcome."""
    told = {line["text"] for line in run["outcome"] or ()}
    return str(run["error"]) if run["error"] and not told.issuperset(run["error"].split("\n\n")) else None


def show_run(api: Api, run_id: str, follow: bool) -> None:
    if follow:
        from willdo.cli import following

        finish(following.follow(api, run_id, cancels=False))
    run = api.get(f"/api/runs/{run_id}")
    show(run, lambda: _describe(run))


def cancel_run(api: Api, run_id: str) -> None:
    run = api.post(f"/api/runs/{run_id}/cancel")
    show(run, f"Cancelled {run_id}.")
    if not wants_json():
        _write_outcome(run, say)


def say_trajectory(run: Json) -> None:
    from willdo.cli.following import call_line

    for call in run["trajectory"]:
        took = "" if call["duration_ms"] is None else f", {call['duration_ms']:,} ms"
        what = call_line(call["tool"], call["args"]) if call["tool"] else ""
        say(f"{one_line(call['step'])} ({call['status']}{took}) ", bold=True, nl=False)
        say(one_line(what, _RESULT_CHARACTERS))
        if (result := call["error"] or call["result"]) is not None:
            text = result if isinstance(result, str) else json.dumps(result, ensure_ascii=False)
            say(f"  {one_line(text, _RESULT_CHARACTERS)}")


def _describe(run: Json) -> None:
    usage = run["usage"]
    rehearsal = ", as a rehearsal" if run["rehearsal"] else ""
    say(f"{run['kind'].capitalize()} {run['id']}{rehearsal}: {run['status']}", bold=True)
    _write_outcome(run, say)
    say(
        f"Started {moment(run['created_at'])}. Model calls: {usage['model_calls']:,}, "
        f"with {usage['input_tokens']:,} tokens in and {usage['output_tokens']:,} out."
    )
    _section("Request", run["request"])
    _section("Plan", run["plan_lines"])
    if run["trajectory"]:
        say("\nCalls", bold=True, underline=True)
        say_trajectory(run)
    _section("Answer", run["answer"])
    _section("Error", _further_error(run))
    for question in run["questions"]:
        _section("Waiting", f"{described(question)}\n{how_to_answer(question)}")


def _section(heading: str, text: str | None) -> None:
    if text:
        say(f"\n{heading}", bold=True, underline=True)
        say(text)
