"""What `plan` and `run` have in common."""

from collections.abc import Callable
from typing import NoReturn

import click

from willdo.cli.api import Api
from willdo.cli.following import follow
from willdo.cli.nouns import rehearse_option
from willdo.cli.outcomes import finish, say_trajectory
from willdo.cli.output import Json, json_option, say, wants_json


def plan_options(command: Callable[..., None]) -> Callable[..., None]:
    flags = {
        "--dry-run": "Check and print the plan, and run nothing.",
        "--show-trajectory": "Print each call afterwards, with its arguments and result.",
        "--show-plan": "Print the plan before it runs.",
    }
    command = rehearse_option(json_option(command))
    for flag, meaning in flags.items():
        command = click.option(flag, is_flag=True, help=meaning)(command)
    return command


def see_through(api: Api, run: Json, show_plan: bool, show_trajectory: bool, dry_run: bool) -> NoReturn:
    if dry_run and run["plan_lines"] and not wants_json():
        say(f"{run['plan_lines']}\n")
    run = follow(api, run["id"], show_plan=(show_plan or dry_run) and not (dry_run and run["plan_lines"]))
    if show_trajectory and run["trajectory"] and not wants_json():
        say()
        say_trajectory(run)
    finish(run)
