"""`willdo when`, which shows what a schedule phrase means. It needs no server."""

import json
import os
import sys
from collections.abc import Callable
from contextlib import ExitStack
from datetime import UTC, datetime
from functools import cache

import click

from willdo.cli.arguments import join_words
from willdo.cli.output import ExitCode, Json, echo, echo_err, json_option, show
from willdo.core.clock import find_zone
from willdo.core.errors import InvalidInput
from willdo.core.home import Home, read_text
from willdo.core.text import decode_text
from willdo.when import Reading, read_request
from willdo.when.values import YEARS

Compile = Callable[[str, datetime, str], Reading]


@click.command()
@click.argument("text", nargs=-1)
@click.option("--now", metavar="ISO", help="Read it as if said at this time.")
@click.option("--tz", metavar="ZONE", help="The person's zone. By default willdo's own.")
@click.option("--count", type=click.IntRange(0, 10_000), default=5, help="How many fire times to show.")
@click.option("--no-model", is_flag=True, help="Do not ask the model when the parser is unsure.")
@click.option("--batch", is_flag=True, help="Read JSON Lines of {text, now, tz}; print one result a line.")
@json_option
def when_command(
    text: tuple[str, ...], now: str | None, tz: str | None, count: int, no_model: bool, batch: bool
) -> None:
    """Show what a schedule phrase means, and when it would fire. Nothing is scheduled."""
    if batch == bool(text):
        raise click.UsageError("Give either a phrase or --batch.")
    with ExitStack() as exits:
        by_model = cache(lambda: _model_compiler(exits))

        def meaning(text: str, now: str | None, tz: str | None) -> Json:
            zone = find_zone(tz or _configured_zone()).key
            when_said = _parse_now(now, zone)
            reading = read_request(text, now=when_said, zone=zone)
            if reading.unsure and not no_model:
                reading = by_model()(text, when_said, zone)
            return reading.to_json(count, when_said)

        if batch:
            return _run_batch(
                lambda case: meaning(case["text"], case.get("now") or now, case.get("tz") or tz)
            )
        phrase = join_words(text) if "".join(text).strip() else ""
        result = meaning(phrase, now, tz)
    show(result, lambda: _print_meaning(result, phrase))
    sys.exit(ExitCode.DONE if result["ok"] else ExitCode.FAILED)


def _run_batch(meaning: Callable[[Json], Json]) -> None:
    """A bad line gets its own result, so that the others keep their places."""
    for raw in sys.stdin.buffer:
        if line := decode_text(raw, errors="replace").strip():
            try:
                result = meaning(_parse_line(line))
            except InvalidInput as error:
                result = {"ok": False, "reason": str(error)}
            click.echo(json.dumps(result))


def _parse_line(line: str) -> Json:
    try:
        case = json.loads(line)
    except (ValueError, RecursionError):
        case = None
    match case:
        case {"text": str()} if all(isinstance(case.get(name) or "", str) for name in ("now", "tz")):
            return case
    raise InvalidInput('Each line is a JSON object, such as {"text": "every Monday", "tz": "Asia/Tokyo"}.')


def _parse_now(written: str | None, zone: str) -> datetime:
    try:
        when_said = datetime.fromisoformat(written.strip().upper()) if written else datetime.now(UTC)
    except ValueError:
        when_said = None
    if not when_said or when_said.year not in YEARS:
        raise InvalidInput(f"{written!r:.60} cannot be the time now. Write it as 2027-01-13T14:20:00-05:00.")
    return when_said.replace(tzinfo=when_said.tzinfo or find_zone(zone))


@cache
def _configured_zone() -> str:
    """Reads the zone without the cost of loading the settings. An empty name means the machine's zone."""
    import tomllib

    config, name = Home().config, os.environ.get("WILLDO_TZ", "").strip()
    if not name and config.is_file():
        try:
            settings = {key.lower(): value for key, value in tomllib.loads(read_text(config)).items()}
        except ValueError as error:
            raise InvalidInput(f"{config}: {error}. Fix it, or give --tz.") from None
        name = str(settings.get("timezone", ""))
    return name


def _model_compiler(exits: ExitStack) -> Compile:
    import asyncio

    from willdo.schedules.compiler import compiler_of

    runner, opened = exits.enter_context(asyncio.Runner()), compiler_of(Home())
    compiler = runner.run(opened.__aenter__())
    exits.callback(lambda: runner.run(opened.__aexit__(None, None, None)))
    return lambda text, now, zone: runner.run(compiler.compile(text, now, zone))


def _print_meaning(result: Json, phrase: str) -> None:
    if not result["ok"]:
        echo_err(result["reason"], fg="red")
        for choice in result.get("choices", ()):
            echo_err(f"  It could be: {choice['description']} ({choice['title']})")
        return
    echo(result["description"], bold=True)
    for fire in map(datetime.fromisoformat, result["fires"]):
        echo(f"  {fire:%a %Y-%m-%d %H:%M:%S %z}")
    if result["instruction"] not in ("", phrase):
        echo(f"{result['kind'].capitalize()}: {result['instruction']}")
    if result["source"] == "model":
        echo_err("The parser was unsure, so this is the model's reading.", fg="yellow")
