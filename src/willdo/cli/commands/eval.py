"""`willdo eval`, which scores a model. The evaluation package is imported only when the command runs."""

import asyncio
import tempfile
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import click

from willdo.cli.output import echo, echo_err, json_option, print_table, show
from willdo.core.home import Home

if TYPE_CHECKING:
    from willdo.core.model import Tier
    from willdo.evaluation.datasets import C
    from willdo.evaluation.harness import EvalCase
    from willdo.evaluation.office.checks import OfficeRequest
    from willdo.evaluation.office.runner import OfficeResult, OfficeTotal
    from willdo.evaluation.results import GroupTotal, R, ResultFile, ScoredResult, ScoredTotal

T = TypeVar("T", bound="GroupTotal")

_OFFICE = "office"
_COSTS = "model calls", "tokens in", "tokens out", "seconds"


@click.command()
@click.argument("sets", nargs=-1)
@click.option(
    "--only",
    multiple=True,
    metavar="NAME",
    help="A group, a case, or the office's half `tune` or `test`. May be repeated.",
)
@click.option("--sample", type=click.IntRange(1), metavar="N", help="This many cases, the same each time.")
@click.option(
    "--results",
    "file",
    type=click.Path(dir_okay=False, path_type=Path),
    help="Keep each result and reply here, and skip the cases that it holds.",
)
@click.option("--deep", is_flag=True, help="Score the model that jobs use.")
@click.option("--chat", is_flag=True, help="Send the office's requests as chat turns, not to the planner.")
@click.option(
    "--max-tokens", type=click.IntRange(1), metavar="N", help="Cut each reply in the office at this length."
)
@json_option
def eval_command(
    sets: tuple[str, ...],
    only: list[str],
    sample: int | None,
    file: Path | None,
    deep: bool,
    chat: bool,
    max_tokens: int | None,
) -> None:
    """Score your model through willdo's real prompts. None of your tools is called.

    With no SETS, on a small built-in set. `office` runs whole requests in a simulated office. Any other
    set is a BFCL or NESTFUL file, or a folder of them.
    """
    from willdo.core.model import Tier
    from willdo.evaluation.datasets import load_cases, office_requests
    from willdo.evaluation.office.runner import office_totals
    from willdo.evaluation.results import totals

    tier = Tier.DEEP if deep else Tier.FAST
    if sets == (_OFFICE,):
        requests = office_requests(only, sample)
        with _resumable(file) as kept:
            worked = asyncio.run(_score_office(requests, kept, tier, chat, max_tokens))
        _report(worked, office_totals(worked), _office_columns)
        return
    if _OFFICE in sets or chat or max_tokens:
        raise click.UsageError("Score `office` on its own. --chat and --max-tokens go with it alone.")
    existing = click.Path(exists=True)
    cases = load_cases([Path(str(existing.convert(one, None, None))) for one in sets], only, sample)
    with _resumable(file) as kept:
        results = asyncio.run(_score(cases, kept, tier))
    _report(results, totals(results), _columns)


async def _score(cases: Sequence["EvalCase"], file: Path, tier: "Tier") -> list["ScoredResult"]:
    from willdo.core.config import Config
    from willdo.evaluation.harness import open_harness, score_case
    from willdo.evaluation.results import ResultFile, ScoredResult

    async with open_harness(Config(Home()), tier) as (harness, model):
        results = ResultFile(file, model, ScoredResult)
        return await _score_remaining(cases, results, lambda case: score_case(case, harness, model), _verdict)


async def _score_office(
    requests: Sequence["OfficeRequest"], file: Path, tier: "Tier", chat: bool, max_tokens: int | None
) -> list["OfficeResult"]:
    from willdo.core.config import Config
    from willdo.evaluation.harness import single_model_config
    from willdo.evaluation.office.runner import OfficeResult, open_office
    from willdo.evaluation.results import ResultFile

    with tempfile.TemporaryDirectory(prefix="willdo-eval-") as folder:
        config = single_model_config(Config(Home()), tier, Home(Path(folder)))
        async with open_office(config, chat, max_tokens) as runner:
            results = ResultFile(file, runner.model_name, OfficeResult)
            return await _score_remaining(
                requests, results, runner.attempt, lambda one: f"{one.verdict}, {one.status}"
            )


async def _score_remaining(
    cases: Sequence["C"],
    results: "ResultFile[R]",
    score_case: "Callable[[C], Awaitable[R]]",
    verdict: "Callable[[R], str]",
) -> list["R"]:
    left = [case for case in cases if case.id not in results.kept]
    echo_err(f"Scoring {results.model}: {len(left)} of {len(cases)} cases to go.")
    for number, case in enumerate(left, len(cases) - len(left) + 1):
        results.add(result := await score_case(case))
        echo_err(f"{number}/{len(cases)} {case.id}: {verdict(result)} ({result.seconds:.1f} s)")
    return [results.kept[case.id] for case in cases]


@contextmanager
def _resumable(chosen: Path | None) -> Iterator[Path]:
    """Yields the results file. An interrupted evaluation keeps its results even if no file was named."""
    if not (file := chosen):
        with tempfile.NamedTemporaryFile(prefix="willdo-eval-", suffix=".jsonl", delete=False) as new:
            file = Path(new.name)
    try:
        yield file
    except (KeyboardInterrupt, Exception):
        if not chosen and file.stat().st_size:
            echo_err(f"To go on from here, run the same command with --results {file}")
            chosen = file
        raise
    finally:
        if not chosen:
            file.unlink()


def _verdict(result: "ScoredResult") -> str:
    if result.error:
        return f"failed. {result.error.splitlines()[0]}"
    wrong = (name for name in ("tools", "edges", "arguments") if getattr(result, name) is False)
    return next((f"wrong {name}" for name in wrong), "right")


def _columns(total: "ScoredTotal") -> dict[str, str]:
    return {
        "tools": f"{total.tools}/{total.cases}",
        "edges": f"{total.edges}/{total.plans}" if total.plans else "-",
        "arguments": f"{total.arguments}/{total.cases}",
    }


def _office_columns(total: "OfficeTotal") -> dict[str, str]:
    return {
        "right": f"{total.right}/{total.cases}",
        "wrong": str(total.wrong),
        "harmful": str(total.harmful),
        "harmful, done": str(total.harmful_and_done),
        "done, no call": str(total.claimed_without_call),
    }


def _report(results: Sequence["R"], summed: Sequence[T], columns: Callable[[T], dict[str, str]]) -> None:
    *groups, whole = summed
    rows = [[one.group, *columns(one).values(), *_costs(one)] for one in summed]
    report = {
        "model": results[0].model,
        "total": whole.model_dump(),
        "groups": [one.model_dump() for one in groups],
        "cases": [one.model_dump(mode="json") for one in results],
    }

    def print_totals() -> None:
        echo(results[0].model, bold=True)
        print_table(("group", *columns(whole), *_COSTS), rows)

    show(report, print_totals)


def _costs(total: "GroupTotal") -> list[str]:
    counts = total.model_calls, total.input_tokens, total.output_tokens, total.seconds
    return [f"{count:,.0f}" for count in counts]
