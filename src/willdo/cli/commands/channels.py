"""Choose where your notices go: Telegram, mail or a webhook."""

import sys
import time

import click

from willdo.cli.connection import connect
from willdo.cli.exits import Exit
from willdo.cli.ids import pick
from willdo.cli.nouns import joined, limit_option, noun
from willdo.cli.output import Json, json_option, moment, note, show, show_list

_TEST_SECONDS = 30


@click.command()
@json_option
def listing() -> None:
    """List your channels."""
    api = connect()
    columns = {
        "id": lambda channel: channel["id"],
        "kind": lambda channel: channel["kind"],
        "to": lambda channel: channel["label"],
        "problem": lambda channel: channel["problem"],
    }
    empty = "You have no channel. See `willdo channels add --help` and `willdo channels pair`."
    show_list(api.get("/api/channels")["items"], columns, empty)
    if problem := api.get("/api/telegram")["problem"]:
        note(f"Telegram: {problem}")


command = noun(listing)


@command.command()
@click.argument("kind", type=click.Choice(["mail", "webhook"], case_sensitive=False))
@click.argument("address")
@click.option("--post-json", is_flag=True, help="Post JSON to the webhook, in place of plain text.")
@json_option
def add(kind: str, address: str, post_json: bool) -> None:
    """Add a mail address or a webhook. An ADDRESS of - is read from standard input."""
    wanted = {"kind": kind, "address": joined([address]), "as_json": post_json}
    channel = connect().post("/api/channels", wanted)
    show(channel, f"Added {channel['label']}. Try it with `willdo channels test {channel['id']}`.")


@command.command()
@json_option
def pair() -> None:
    """Get a code that pairs a Telegram chat with you."""
    pairing = connect().post("/api/telegram/pairing", {})
    link = f", or open {pairing['link']}" if pairing["link"] else "."
    show(pairing, f"Before {moment(pairing['expires_at'])}, send {pairing['code']} to the bot{link}")


@command.command()
@click.argument("channel_id", metavar="ID")
@json_option
def test(channel_id: str) -> None:
    """Send a test message, and say how it went."""
    api, deadline = connect(), time.monotonic() + _TEST_SECONDS
    channel = pick(channel_id, api.get("/api/channels")["items"], "channel")
    delivery = api.post(f"/api/channels/{channel['id']}/test", {})
    while delivery["status"] == "pending" and not delivery["next_attempt_at"] and time.monotonic() < deadline:
        time.sleep(0.2)
        delivery = api.get(f"/api/deliveries/{delivery['id']}")
    show(delivery, f"{channel['label']}: {_standing(delivery)}")
    sys.exit(0 if delivery["status"] == "sent" else Exit.FAILED)


@command.command()
@click.argument("channel_id", metavar="ID")
@json_option
def remove(channel_id: str) -> None:
    """Remove a channel, with whatever waits to be sent to it."""
    api = connect()
    channel = pick(channel_id, api.get("/api/channels")["items"], "channel")
    api.request("DELETE", f"/api/channels/{channel['id']}")
    show(channel, f"Removed {channel['label']}.")


@command.command()
@click.option("--status", type=click.Choice(["pending", "sent", "failed", "skipped"]), help="Only these.")
@limit_option
@json_option
def deliveries(status: str | None, limit: int) -> None:
    """Show how the latest deliveries went."""
    columns = {
        "id": lambda delivery: delivery["id"],
        "made": lambda delivery: moment(delivery["created_at"]),
        "to": lambda delivery: delivery["channel"]["label"],
        "status": _standing,
    }
    show_list(connect().items("/api/deliveries", limit, status=status), columns, "There is no delivery.")


@command.command()
@click.argument("delivery_id", metavar="ID")
@json_option
def retry(delivery_id: str) -> None:
    """Try a failed or pending delivery again now."""
    delivery = connect().post(f"/api/deliveries/{delivery_id}/retry", {})
    show(delivery, "It is being tried again. `willdo channels deliveries` shows how it goes.")


def _standing(delivery: Json) -> str:
    again = delivery["next_attempt_at"] and f"Next attempt: {moment(delivery['next_attempt_at'])}."
    return " ".join(filter(None, [f"{delivery['status']}.", delivery["error"], again]))
