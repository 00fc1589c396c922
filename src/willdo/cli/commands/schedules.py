"""Add, list and manage reminders and scheduled tasks."""

import sys
from datetime import datetime
from pathlib import Path
from typing import Any

import click

from willdo.cli.api import Api
from willdo.cli.asking import ask, how_to_answer
from willdo.cli.connection import connect
from willdo.cli.exits import Exit
from willdo.cli.following import follow
from willdo.cli.ids import whole_id_or_last
from willdo.cli.nouns import joined, limit_option, noun, rehearse_option
from willdo.cli.outcomes import finish
from willdo.cli.output import Json, has_terminal, json_option, moment, note, say, show, show_list
from willdo.cli.schedule_fields import field_options, fields_of

_STATUSES = click.Choice(["active", "paused", "unconfirmed", "finished"], case_sensitive=False)
id_argument = click.argument("typed", metavar="ID")


@click.command()
@click.option("--status", type=_STATUSES, help="Only those with this status.")
@limit_option
@json_option
def listing(status: str | None, limit: int) -> None:
    """List schedules, newest first."""
    columns = {
        "id": lambda one: one["id"],
        "status": lambda one: one["status"],
        "next": lambda one: _as_given(one["fires"][0]) if one["fires"] else "",
        "last": lambda one: one["recent"][0]["status"] if one["recent"] else "",
        "what": lambda one: f"{one['title']} ({one['description']})",
    }
    empty = 'There are none. Try `willdo schedules add "remind me every Monday to check the build"`.'
    show_list(connect().items("/api/schedules", limit, status=status), columns, empty)


command = noun(listing)


@command.command()
@click.argument("text", nargs=-1)
@field_options
@json_option
def add(text: tuple[str, ...], **options: Any) -> None:
    """Schedule something, in your own words.

    \b
    willdo schedules add "remind me every Monday to check the build"
    willdo schedules add "weekdays at 7am" --plan backup.plan --grant files.write_file
    willdo schedules add "every hour" --watch https://example.com/status
    """
    if not text and not options["rule"]:
        raise click.UsageError('Say when, as in `willdo schedules add "every day at 9am"`.')
    api = connect()
    api.patience = None
    schedule = api.post(
        "/api/schedules", {"request": joined(text) if text else None, **fields_of(api, options)}
    )
    if schedule["status"] == "unconfirmed":
        schedule = _confirmed(api, schedule)
    _show(schedule)


@command.command("show")
@id_argument
@json_option
def show_one(typed: str) -> None:
    """Show a schedule, with its next fire times."""
    api = connect()
    _show(api.get(_path(api, typed)))


@command.command()
@id_argument
@field_options
@json_option
def edit(typed: str, **options: Any) -> None:
    """Change a schedule. What you leave out stays as it is."""
    api = connect()
    if not (fields := fields_of(api, options)):
        raise click.UsageError('Say what to change, as in --when "every Friday at 5pm".')
    _show(api.request("PATCH", _path(api, typed), fields))


@command.command()
@id_argument
@json_option
def pause(typed: str) -> None:
    """Stop a schedule from firing until it is resumed."""
    api = connect()
    _show(api.post(f"{_path(api, typed)}/pause"))


@command.command()
@id_argument
@json_option
def resume(typed: str) -> None:
    """Let a paused schedule go on from now."""
    api = connect()
    _show(api.post(f"{_path(api, typed)}/resume"))


@command.command()
@id_argument
@rehearse_option
@json_option
def run(typed: str, rehearse: bool) -> None:
    """Fire a schedule now, and follow it. Its due times stay as they are."""
    api = connect()
    firing = api.post(f"{_path(api, typed)}/run", {"rehearse": rehearse})
    if firing["run_id"]:
        finish(follow(api, firing["run_id"]))
    show(firing, firing["note"] if rehearse else "The reminder is in your inbox.")


@command.command()
@id_argument
@json_option
def delete(typed: str) -> None:
    """Delete a schedule and its history. Its reports stay."""
    api = connect()
    schedule = api.get(path := _path(api, typed))
    api.request("DELETE", path)
    show({"id": schedule["id"], "deleted": True}, f"Deleted: {schedule['title']}")


@command.command()
@id_argument
@limit_option
@json_option
def history(typed: str, limit: int) -> None:
    """Show what became of each due time."""
    api = connect()
    columns = {
        "due": lambda one: moment(one["due"]),
        "status": lambda one: one["status"],
        "run": lambda one: one["run_id"],
        "note": lambda one: one["note"],
    }
    show_list(api.items(f"{_path(api, typed)}/firings", limit), columns, "It has not been due yet.")


@command.command()
@click.option("--days", type=click.IntRange(1, 3_660), default=7, show_default=True, help="How far to look.")
@limit_option
@json_option
def agenda(days: int, limit: int) -> None:
    """Show what fires next, soonest first."""
    coming = connect().get("/api/schedules/agenda", days=days, limit=min(limit, 2_000))["items"]
    columns = {
        "due": lambda one: _as_given(one["due"]),
        "id": lambda one: one["schedule_id"],
        "what": lambda one: one["title"],
    }
    show_list(coming, columns, "Nothing is due in that time.")


@command.command()
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), required=False)
def export(file: Path | None) -> None:
    """Write the active schedules as an .ics calendar, to FILE or standard output."""
    with connect().opened("GET", "/api/schedules/calendar.ics") as response:
        calendar = response.read()
    if file:
        file.write_bytes(calendar)
    else:
        sys.stdout.buffer.write(calendar)


def _confirmed(api: Api, schedule: Json) -> Json:
    run = api.get(f"/api/runs/{schedule['run_id']}")
    if not has_terminal():
        _show(schedule)
        note(f"The model wrote this rule, so it waits for your yes. {how_to_answer(run['question'])}")
        sys.exit(Exit.WAITING)
    api.post(f"/api/questions/{schedule['question_id']}/answer", ask(run["question"]))
    *_, (_, run) = api.events("GET", f"/api/runs/{run['id']}/events")
    if run["status"] != "done":
        finish(run)
    return api.get(f"/api/schedules/{schedule['id']}")


def _path(api: Api, typed: str) -> str:
    return "/api/schedules/" + whole_id_or_last(api, "/api/schedules", typed, "schedule")


def _show(schedule: Json) -> None:
    facts = {
        schedule["kind"]: schedule["instruction"],
        "when": schedule["description"],
        "next": "\n".join(map(_as_given, schedule["fires"])),
        "plan": ", ".join(step.get("tool", "think") for step in (schedule["plan"] or {}).get("steps", ())),
        "skips if": " or ".join(schedule["skip_when"]),
        "may use": ", ".join(schedule["granted"]),
        "notifies": schedule["notify"] if schedule["notify"] != "always" else "",
        "writes": "a report" if schedule["target"] == "report" else "",
        "recently": ", ".join(firing["status"] for firing in schedule["recent"]),
        "error": schedule["error"],
    }

    def say_all() -> None:
        say(f"{schedule['title']}  ({schedule['id']}, {schedule['status']})", bold=True)
        for name, fact in filter(lambda pair: pair[1], facts.items()):
            say(f"  {name:<10}" + fact.replace("\n", "\n" + " " * 12))

    show(schedule, say_all)


def _as_given(iso: str) -> str:
    """In the person's zone, as the description beside it is."""
    fire = datetime.fromisoformat(iso)
    return f"{fire:%a %Y-%m-%d %H:%M}" + (f":{fire:%S}" if fire.second else "")
