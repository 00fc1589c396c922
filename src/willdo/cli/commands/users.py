"""Add, list and remove the people who use this willdo."""

import click

from willdo.cli.connection import connect
from willdo.cli.nouns import noun
from willdo.cli.output import Json, json_option, moment, show, show_list


@click.command()
@json_option
def listing() -> None:
    """List everyone."""
    columns = {
        "name": lambda one: one["name"],
        "role": lambda one: "admin" if one["admin"] else "member",
        "zone": lambda one: one["zone"] or "",
        "added": lambda one: moment(one["created_at"]),
    }
    show_list(connect().get("/api/users")["items"], columns, "Nobody.")


command = noun(listing)


@command.command()
@click.argument("name")
@click.option("--admin", is_flag=True, help="Let them change models, servers, policies and people.")
@click.option("--tz", help="Their time zone, if it is not the server's.")
@json_option
def add(name: str, admin: bool, tz: str | None) -> None:
    """Add a person, and show their token this once."""
    _show_token(connect().post("/api/users", {"name": name, "admin": admin, "zone": tz}))


@command.command("set")
@click.argument("name")
@click.option("--admin/--no-admin", default=None, help="Whether they are an admin.")
@click.option("--tz", help="Their time zone.")
@click.option("--day-tokens", type=int, help="Their own limit on a day's tokens.")
@click.option("--day-cost", type=float, help="Their own limit on a day's cost.")
@json_option
def change(name: str, admin: bool | None, tz: str | None, **limits: float | None) -> None:
    """Change a person's role, zone or budget."""
    budget = {key: value for key, value in limits.items() if value is not None}
    show(
        connect().request("PATCH", f"/api/users/{name}", {"admin": admin, "zone": tz, "budget": budget}),
        "Changed.",
    )


@command.command()
@click.argument("name")
@json_option
def token(name: str) -> None:
    """Give a person a new token. Their old one stops working, and their browsers are signed out."""
    _show_token(connect().post(f"/api/users/{name}/tokens"))


@command.command()
@click.argument("name")
@json_option
def revoke(name: str) -> None:
    """Stop a person's token and sign their browsers out. Their data stays."""
    connect().request("DELETE", f"/api/users/{name}/tokens")
    show({"name": name}, f"Revoked. `willdo users token {name}` makes a new token.")


@command.command()
@click.argument("name")
@json_option
def remove(name: str) -> None:
    """Remove a person, with their threads, runs, schedules and memory."""
    connect().request("DELETE", f"/api/users/{name}")
    show({"name": name}, f"Removed {name}.")


def _show_token(made: Json) -> None:
    show(made, f"The token of {made['name']}, which is not shown again:\n{made['token']}")
