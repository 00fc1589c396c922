"""List, import, restore and remove skills."""

from pathlib import Path

import click

from willdo.cli.connection import connect
from willdo.cli.nouns import noun
from willdo.cli.output import Json, has_terminal, json_option, moment, note, say, show, show_list, table
from willdo.skills.folder import HANDLER, MANIFEST, read_folder


@click.command()
@json_option
def listing() -> None:
    """List your skills, and say why any did not load."""
    held = connect().get("/api/skills")
    columns = {
        "name": lambda skill: skill["name"],
        "version": lambda skill: skill["version"] or "folder",
        "description": lambda skill: skill["description"],
    }
    empty = 'There are no skills yet. Try: willdo "make me a skill that ..."'
    show(held, lambda: show_list(held["items"], columns, empty))
    for problem in held["problems"]:
        note(problem, fg="yellow")


command = noun(listing)


@command.command("show")
@click.argument("name")
@click.option("--version", type=click.IntRange(1), help="Show the files of this version.")
@json_option
def show_one(name: str, version: int | None) -> None:
    """Show a skill's permissions, code and versions."""
    skill = connect().get(f"/api/skills/{name}" + (f"/versions/{version}" if version else ""))
    show(skill, lambda: _say_files(skill["files"]) if version else _say_whole(skill))


@command.command()
@click.argument("folder", type=click.Path(exists=True, path_type=Path))
@json_option
def add(folder: Path) -> None:
    """Check a folder that holds a SKILL.md, and import it. Adding it again makes a new version."""
    folder = (folder if folder.is_dir() else folder.parent).resolve()
    given = {"files": read_folder(folder), "folder": folder.name}
    skill = connect().post("/api/skills", given)
    show(skill, _summary(skill))


@command.command()
@click.argument("name")
@click.argument("version", type=click.IntRange(1))
@json_option
def restore(name: str, version: int) -> None:
    """Make an earlier version live again, as a new version."""
    skill = connect().post(f"/api/skills/{name}/versions/{version}/restore", {})
    show(skill, _summary(skill))


@command.command()
@click.argument("name")
@click.option("-y", "--yes", is_flag=True, help="Do not ask first.")
@json_option
def remove(name: str, yes: bool) -> None:
    """Remove a skill, with its versions and what it has stored."""
    if has_terminal() and not yes:
        click.confirm(f"Remove {name} and all its versions?", abort=True, err=True)
    connect().request("DELETE", f"/api/skills/{name}")
    show({"removed": name}, f"Removed {name}.")


def _summary(skill: Json) -> str:
    source = f"version {skill['version']}" if skill["version"] else skill["folder"]
    tools, hosts = (", ".join(skill[key]) or "none" for key in ("tools", "hosts"))
    return f"{skill['name']} ({source}) is live as {skill['tool']}.\nTools: {tools}\nHosts: {hosts}"


def _say_whole(skill: Json) -> None:
    say(_summary(skill))
    _say_files(skill["files"])
    if versions := skill["versions"]:
        say()
        rows = [(one["number"], moment(one["created_at"]), one["note"]) for one in versions]
        table(["version", "made", "how"], rows)


def _say_files(files: dict[str, str]) -> None:
    for path, text in files.items():
        say(f"\n{path}", bold=True)
        if path in (MANIFEST, HANDLER):
            say(text.rstrip())
