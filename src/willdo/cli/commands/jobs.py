"""Start, watch, talk to and cancel work in the background."""

import click

from willdo.cli.connection import connect
from willdo.cli.ids import run_id
from willdo.cli.nouns import joined, limit_option, noun, rehearse_option
from willdo.cli.outcomes import cancel_run, follow_option, show_run
from willdo.cli.output import Json, json_option, moment, one_line, show, show_list, wants_json
from willdo.cli.piped import request_from


@click.command()
@click.option("--active", is_flag=True, help="Leave out those that have ended.")
@limit_option
@json_option
def listing(active: bool, limit: int) -> None:
    """List the jobs that are active, and then the latest that have ended."""
    api = connect()
    jobs = api.items("/api/runs", limit, background=True, brief=not wants_json(), active=True)
    if not active:
        shown = {job["id"] for job in jobs}
        jobs += [
            job
            for job in api.items("/api/runs", limit, background=True, brief=not wants_json())
            if job["id"] not in shown
        ]
    columns = {
        "id": lambda job: job["id"],
        "started": lambda job: moment(job["created_at"]),
        "status": lambda job: job["status"],
        "goal": _goal,
    }
    show_list(jobs[:limit], columns, 'There are no jobs. `willdo jobs start "GOAL"` starts one.')


command = noun(listing)


@command.command()
@click.argument("goal", nargs=-1, required=True)
@click.option("--type", "task_type", metavar="NAME", help="The type of task.  [default: general]")
@rehearse_option
@follow_option
@json_option
def start(goal: tuple[str, ...], task_type: str | None, rehearse: bool, follow: bool) -> None:
    """Hand over a goal. The outcome comes to the inbox."""
    request = request_from(goal)
    order = {
        "goal": request.text,
        "task_type": task_type,
        "holds_outside_content": bool(request.typed),
        "rehearse": rehearse,
    }
    api = connect()
    job = api.post("/api/runs", order)
    if follow:
        show_run(api, job["id"], follow)
    else:
        show(job, f"Started job {job['id']}. `willdo jobs show {job['id']} --follow` watches it.")


@command.command("show")
@click.argument("job", metavar="ID")
@follow_option
@json_option
def show_one(job: str, follow: bool) -> None:
    """Show a job with its calls, question and answer."""
    api = connect()
    show_run(api, run_id(api, job, "job"), follow)


@command.command()
@click.argument("job", metavar="ID")
@click.argument("text", nargs=-1, required=True)
@json_option
def reply(job: str, text: tuple[str, ...]) -> None:
    """Answer a job's question, or tell it something."""
    api = connect()
    delivery = api.post(f"/api/runs/{run_id(api, job, 'job')}/messages", {"text": joined(text)})
    show(delivery, delivery["message"])


@command.command()
@click.argument("job", metavar="ID")
@json_option
def cancel(job: str) -> None:
    """Stop a job for good."""
    api = connect()
    cancel_run(api, run_id(api, job, "job"))


def _goal(job: Json) -> str:
    if job["question"]:
        return f"{one_line(job['request'], 30)} → {job['question']['text']}"
    return one_line(job["request"], 200)
