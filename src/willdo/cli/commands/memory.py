"""See, edit, forget and export what willdo remembers."""

import click

from willdo.cli.api import Api
from willdo.cli.commands.erase import traces_in_words
from willdo.cli.connection import connect
from willdo.cli.ids import pick
from willdo.cli.nouns import joined, limit_option, noun
from willdo.cli.output import Json, json_option, moment, print_json, show, show_list

_COLUMNS = {
    "id": lambda memory: memory["id"],
    "saved": lambda memory: moment(memory["updated_at"]),
    "text": lambda memory: memory["text"],
}


@click.command()
@limit_option
@json_option
def listing(limit: int) -> None:
    """List the newest memories."""
    show_list(connect().items("/api/memories", limit), _COLUMNS, "There are no memories yet.")


command = noun(listing)


@command.command()
@click.argument("words", nargs=-1, required=True)
@limit_option
@json_option
def search(words: tuple[str, ...], limit: int) -> None:
    """Find memories, best match first."""
    show_list(connect().items("/api/memories", limit, query=joined(words)), _COLUMNS, "No memory matches.")


@command.command()
@click.argument("text", nargs=-1, required=True)
@json_option
def add(text: tuple[str, ...]) -> None:
    """Remember a fact."""
    memory = connect().post("/api/memories", {"text": joined(text)})
    show(memory, f"Saved as {memory['id']}.")


@command.command()
@click.argument("memory_id", metavar="ID")
@click.argument("text", nargs=-1, required=True)
@json_option
def edit(memory_id: str, text: tuple[str, ...]) -> None:
    """Reword a memory. The earlier wording is forgotten."""
    api = connect()
    memory = api.request("PATCH", f"/api/memories/{_find(api, memory_id)['id']}", {"text": joined(text)})
    show(memory, f"Now: {memory['text']}")


@command.command()
@click.argument("memory_id", metavar="ID")
@json_option
def forget(memory_id: str) -> None:
    """Erase a memory. It lists what may still hold the words, such as the thread where it was said."""
    api = connect()
    memory = _find(api, memory_id)
    traces = api.get("/api/traces", memory=memory["id"])["items"]
    api.request("DELETE", f"/api/memories/{memory['id']}")
    show({"forgotten": memory["id"], "traces": traces}, f"Forgot: {memory['text']}{traces_in_words(traces)}")


@command.command()
@json_option
def export() -> None:
    """Print your preferences, notes and memories as JSON."""
    print_json(connect().get("/api/memories/export"))


def _find(api: Api, typed: str) -> Json:
    return pick(typed, api.get("/api/memories/export")["memories"], "memory")
