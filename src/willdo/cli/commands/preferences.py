"""See and change your name, tone, language, interests and zone."""

import click

from willdo.cli.connection import connect
from willdo.cli.output import Json, json_option, one_line, show

_TONES = click.Choice(["formal", "casual", "playful"], case_sensitive=False)


@click.command()
@click.option("--name", help="What willdo calls you.")
@click.option("--tone", type=_TONES, help="How it speaks.")
@click.option("--language", help="The language that it replies in.")
@click.option("--interests", help="A list with commas, which replaces the present one.")
@click.option("--zone", help='An IANA time zone, or "" for the server\'s.')
@json_option
def command(zone: str | None, **given: str | None) -> None:
    changed: Json = {name: value.strip() for name, value in given.items() if value is not None}
    if "interests" in changed:
        changed["interests"] = [one.strip() for one in changed["interests"].split(",") if one.strip()]
    api = connect()
    if changed or zone is not None:
        me = api.request("PATCH", "/api/me", {"preferences": changed, "zone": zone})
    else:
        me = api.get("/api/me")
    now = me["preferences"] | {"zone": me["zone"]}
    written = now | {"interests": ", ".join(now["interests"])}
    show(now, "\n".join(f"{name:<10} {one_line(value) or '-'}" for name, value in written.items()))
