"""The options that `schedules add` and `schedules edit` share."""

from collections.abc import Callable, Mapping
from functools import partial, reduce
from typing import Any, TypeVar

import click

from willdo.cli import plan_file
from willdo.cli.api import Api
from willdo.cli.ids import run_id
from willdo.cli.output import Json

F = TypeVar("F", bound=Callable[..., Any])

_one_of = partial(click.Choice, case_sensitive=False)
_OPTIONS = [
    click.option("--when", "rule", metavar="WORDS", help="When it fires: words, a cron line or an RRULE."),
    click.option("--tz", "zone", metavar="ZONE", help="The zone whose clock it follows."),
    click.option("--title", help="What to call it."),
    click.option("--instruction", metavar="TEXT", help="What to do, or what to be reminded of."),
    click.option("--kind", type=_one_of(["reminder", "task", "plan"]), help="Only a task needs a model."),
    click.option("--target", type=_one_of(["chat", "report"]), help="Where the result goes."),
    click.option("--plan", metavar="FILE", help="Replay this plan at each firing."),
    click.option(
        "--from-run", metavar="ID", help="Keep the plan of a run that worked. `last` is the newest."
    ),
    click.option("--watch", metavar="URL|FILE", help="Act only when this page or workspace file changes."),
    click.option(
        "--skip-when",
        type=_one_of(["empty", "unchanged", "never"]),
        multiple=True,
        help="Go no further when the plan's tools return nothing, or the same as last time.",
    ),
    click.option("--notify", type=_one_of(["always", "matters", "never"]), help="When to tell the result."),
    click.option("--catch-up/--no-catch-up", default=None, help="Fire once for due times that were missed."),
    click.option(
        "--continue/--fresh", "continues", default=None, help="Continue one thread, or start afresh."
    ),
    click.option(
        "--grant",
        "granted",
        metavar="TOOL",
        multiple=True,
        help="Let it use this tool without asking. Repeat for more; `none` takes all back.",
    ),
]


def field_options(command: F) -> F:
    return reduce(lambda decorated, option: option(decorated), reversed(_OPTIONS), command)


def fields_of(api: Api, options: Mapping[str, Any]) -> Json:
    """Those that were given, as the API takes them."""
    fields = {name: value for name, value in options.items() if value not in (None, ())}
    if fields.get("plan"):
        fields["plan"] = plan_file.read(fields["plan"])
    if "from_run" in fields:
        fields["from_run"] = run_id(api, fields["from_run"])
    for name, nothing in (("skip_when", "never"), ("granted", "none")):
        if name in fields:
            fields[name] = sorted(set(fields[name]) - {nothing})
    return fields
