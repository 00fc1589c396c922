"""Show where tokens and money went."""

from collections import defaultdict

import click

from willdo.cli.connection import connect
from willdo.cli.output import Json, json_option, say, show, table

_GROUPS = click.Choice(["purpose", "model", "day"], case_sensitive=False)


@click.command()
@click.option(
    "--days", metavar="N", type=click.IntRange(1, 3_660), default=30, show_default=True, help="How far back."
)
@click.option("--by", type=_GROUPS, default="purpose", show_default=True, help="What each line sums.")
@json_option
def command(days: int, by: str) -> None:
    report = connect().get("/api/usage", days=days)
    show(report, lambda: _say(report, by))


def _say(report: Json, by: str) -> None:
    groups = defaultdict(list)
    for item in report["items"]:
        groups[item[by]].append(item)
    if not groups:
        say("No model has been used in that time.")
        return
    rows = [[name, *_sums(items)] for name, items in [*sorted(groups.items()), ("total", report["items"])]]
    table([by, "calls", "tokens in", "tokens out", "cost"], rows)
    today = [item for item in report["items"] if item["day"] == report["today"]]
    say(f"\nToday: {sum(item['input_tokens'] + item['output_tokens'] for item in today):,} tokens.", nl=False)
    budget = report["budget"]
    work = "Work" if budget["include_chat"] else "Unattended work"
    say(f" {work} asks before it goes past {budget['day_tokens']:,} a day." if budget["day_tokens"] else "")


def _sums(items: list[Json]) -> list[str]:
    counts = [sum(item[name] for item in items) for name in ("model_calls", "input_tokens", "output_tokens")]
    cost = sum(item["cost"] for item in items)
    return [*(f"{count:,}" for count in counts), f"{cost:,.4f}" if cost else "-"]
