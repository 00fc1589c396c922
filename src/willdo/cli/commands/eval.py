"""Score your model through willdo's real prompts. No tool is called."""

import asyncio
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

import click

from willdo.cli.output import json_option, note, say, show, table
from willdo.core.home import Home

if TYPE_CHECKING:
    from willdo.evaluation.bench import Case
    from willdo.evaluation.results import Result, Total


@click.command()
@click.argument("paths", nargs=-1, type=click.Path(exists=True, path_type=Path))
@click.option("--only", multiple=True, metavar="NAME", help="A group or a case. May be repeated.")
@click.option("--sample", type=click.IntRange(1), metavar="N", help="This many cases, the same each time.")
@click.option(
    "--results",
    "file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Keep each result and reply here, and skip the cases that it holds.",
)
@click.option("--deep", is_flag=True, help="Score the model that jobs use.")
@json_option
def command(paths: list[Path], only: list[str], sample: int | None, file: Path | None, deep: bool) -> None:
    """Score your model through willdo's real prompts. No tool is called.

    With no PATHS, on a small built-in set. A path is a BFCL or NESTFUL file, or a folder of them.
    """
    from willdo.evaluation.results import totals
    from willdo.evaluation.sets import load

    cases = load(paths, only, sample)
    with _resumable(file) as kept:
        results = asyncio.run(_score(cases, kept, deep))
    *groups, whole = summed = totals(results)
    report = {
        "model": results[0].model,
        "total": whole.model_dump(),
        "groups": [one.model_dump() for one in groups],
        "cases": [one.model_dump(mode="json") for one in results],
    }
    show(report, lambda: _say_totals(results[0].model, summed))


async def _score(cases: Sequence["Case"], file: Path, deep: bool) -> list["Result"]:
    from willdo.cli.scratch import scratch_bench
    from willdo.core.config import Config
    from willdo.core.model import Tier
    from willdo.evaluation.results import ResultFile
    from willdo.evaluation.scoring import attempt

    async with scratch_bench(Config(Home()), Tier.DEEP if deep else Tier.FAST) as (bench, model):
        results = ResultFile(file, model)
        left = [case for case in cases if case.id not in results.kept]
        note(f"Scoring {model}: {len(left)} of {len(cases)} cases to go.")
        for number, case in enumerate(left, len(cases) - len(left) + 1):
            results.add(result := await attempt(case, bench, model))
            note(f"{number}/{len(cases)} {case.id}: {_verdict(result)} ({result.seconds:.1f} s)")
    return [results.kept[case.id] for case in cases]


@contextmanager
def _resumable(chosen: Path | None) -> Iterator[Path]:
    """A run that stops half-way keeps its results, whether or not a file was asked for."""
    if not (file := chosen):
        with tempfile.NamedTemporaryFile(prefix="willdo-eval-", suffix=".jsonl", delete=False) as new:
            file = Path(new.name)
    try:
        yield file
    except (KeyboardInterrupt, Exception):
        if not chosen and file.stat().st_size:
            note(f"To go on from here, run the same command with --results {file}")
            chosen = file
        raise
    finally:
        if not chosen:
            file.unlink()


def _verdict(result: "Result") -> str:
    if result.error:
        return f"failed. {result.error.splitlines()[0]}"
    wrong = (name for name in ("tools", "edges", "arguments") if getattr(result, name) is False)
    return next((f"wrong {name}" for name in wrong), "right")


def _say_totals(model: str, summed: Sequence["Total"]) -> None:
    say(model, bold=True)
    headings = "group", "tools", "edges", "arguments", "model calls", "tokens in", "tokens out", "seconds"
    rows = [
        [
            one.group,
            f"{one.tools}/{one.cases}",
            f"{one.edges}/{one.plans}" if one.plans else "-",
            f"{one.arguments}/{one.cases}",
            *(
                f"{count:,.0f}"
                for count in (one.model_calls, one.input_tokens, one.output_tokens, one.seconds)
            ),
        ]
        for one in summed
    ]
    table(headings, rows)
