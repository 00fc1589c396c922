"""Prometheus metrics: this node's timings, and the state of the whole database."""

import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import TYPE_CHECKING

from willdo.core.telemetry import ERROR, OPERATION
from willdo.core.values import JsonObject
from willdo.store import totals
from willdo.store.database import Database

if TYPE_CHECKING:
    from prometheus_client import Metric


class Metrics:
    def __init__(self, db: Database) -> None:
        self._db = db
        self._counts: Counter[tuple[str, str]] = Counter()
        self._seconds: defaultdict[tuple[str, str], float] = defaultdict(float)

    @contextmanager
    def observe(self, attributes: JsonObject) -> Iterator[None]:
        began = time.monotonic()
        try:
            yield
        finally:
            labels = attributes[OPERATION], attributes.get(ERROR, "")
            self._counts[labels] += 1
            self._seconds[labels] += time.monotonic() - began

    async def text(self) -> bytes:
        from prometheus_client import PROCESS_COLLECTOR, generate_latest

        families = self._families(await self._db.read(totals.count))
        return generate_latest(_Collector([*families, *PROCESS_COLLECTOR.collect()]))

    def _families(self, now: totals.Totals) -> "list[Metric]":
        from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, SummaryMetricFamily

        timings = SummaryMetricFamily(
            "willdo_operation_seconds",
            "Executions of runs, model calls and tool calls on this node.",
            labels=["operation", "error"],
        )
        for labels, count in self._counts.items():
            timings.add_metric(labels, count, self._seconds[labels])
        runs = GaugeMetricFamily("willdo_active_runs", "Runs that have not ended.", labels=["status"])
        for status, count in now.runs.items():
            runs.add_metric([status], count)
        tokens = CounterMetricFamily("willdo_tokens", "Tokens used.", labels=["model", "type"])
        for labels, count in now.tokens.items():
            tokens.add_metric(labels, count)
        return [
            timings,
            runs,
            tokens,
            GaugeMetricFamily("willdo_open_questions", "Questions that wait.", now.questions),
        ]


@dataclass(frozen=True)
class _Collector:
    families: "list[Metric]"

    def collect(self) -> "list[Metric]":
        return self.families
