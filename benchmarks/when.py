"""Score the phrase parser, and time it.

    python benchmarks/when.py [--misses] [FILE ...]

A file is JSON Lines with the fire times to expect, or a batch in the form of tests/when/phrases/README.md.
"""

import argparse
import json
import statistics
import time
from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo

from willdo.when import Reading, fires, next_fire, read_request, read_rule

PHRASES = Path(__file__).parent.parent / "tests" / "when" / "phrases"
CHAT = (
    "What is the capital of Australia?",
    "Can you explain how this function works, and why it returns None for an empty list?",
    "thanks, that was helpful",
    "Write a short, friendly note to my landlord about the dripping tap in the kitchen.",
)


@dataclass(frozen=True)
class Phrase:
    text: str
    now: datetime
    zone: str
    expect: list[str] | None
    """The first six fire times, or None where the parser must make no schedule."""

    def read(self) -> Reading:
        return read_request(self.text, now=self.now, zone=self.zone)

    def verdict(self) -> str:
        found = self.read().to_json(6, self.now).get("fires")
        return "right" if found == self.expect else "wrong" if found else "unread"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, default=labelled_files())
    parser.add_argument("--misses", action="store_true", help="list the misses, and skip the timings")
    options = parser.parse_args()
    for path in options.files:
        score(path, options.misses)
    if not options.misses:
        timings([phrase for path in options.files for phrase in load(path)])


def labelled_files() -> list[Path]:
    return sorted([*PHRASES.glob("*.txt"), *PHRASES.glob("*.jsonl")])


def load(path: Path) -> list[Phrase]:
    lines = path.read_text(encoding="utf-8").splitlines()
    return list(map(_from_json, lines) if path.suffix == ".jsonl" else _from_batch(lines))


def _from_json(line: str) -> Phrase:
    row = json.loads(line)
    return Phrase(row["text"], datetime.fromisoformat(row["now"]), row["tz"], row["expect"])


def _from_batch(lines: list[str]) -> Iterator[Phrase]:
    for line in filter(None, lines):
        if line.startswith("@ "):
            *_, local, zone = line.split()
            now = datetime.fromisoformat(local).replace(tzinfo=ZoneInfo(zone))
        else:
            text, label = line.rsplit(" => ", 1)
            yield Phrase(text, now, zone, None if label == "none" else _labelled_fires(label, now, zone))


def _labelled_fires(label: str, now: datetime, zone: str) -> list[str]:
    fields = dict(field.split("=", 1) for field in label.split())
    if "cron" in fields:
        fields["cron"] = fields["cron"].replace("_", " ")
    rule = read_rule(fields, now=now, zone=zone)
    return [fire.astimezone(now.tzinfo).isoformat() for fire in fires(rule, now, 6)]


def score(path: Path, list_misses: bool) -> None:
    verdicts = [(phrase, phrase.verdict()) for phrase in load(path)]
    counts = Counter(verdict for _, verdict in verdicts)
    shares = (
        f"{counts[name]} {name} ({counts[name] / len(verdicts):.1%})" for name in ("right", "unread", "wrong")
    )
    print(f"{path.name}: {len(verdicts)} phrases, {', '.join(shares)}")
    for phrase, verdict in verdicts:
        if list_misses and verdict != "right":
            reading = phrase.read()
            print(f"  {verdict}: {phrase.text}\n      {reading.description or reading.reason}")


def timings(phrases: list[Phrase]) -> None:
    now = datetime(2027, 1, 13, tzinfo=UTC)
    _report("a phrase", [phrase.read for phrase in phrases])
    _report("ordinary chat", [partial(read_request, text, now=now, zone="UTC") for text in CHAT])
    rules = [
        (rule, phrase.now)
        for phrase in phrases
        if (rule := phrase.read().rule) and rule.unit and not rule.until
    ]
    for years in (0, 30):
        later = timedelta(days=365 * years)
        _report(
            f"next fire, {years} years on", [partial(next_fire, rule, made + later) for rule, made in rules]
        )


def _report(name: str, calls: list[Callable[[], object]]) -> None:
    costs = sorted(statistics.median(_cpu_ms(call) for _ in range(5)) for call in calls)
    print(f"{name}: median {statistics.median(costs):.2f} ms, slowest {costs[-1]:.2f} ms of CPU")


def _cpu_ms(call: Callable[[], object]) -> float:
    began = time.process_time()
    call()
    return (time.process_time() - began) * 1000


if __name__ == "__main__":
    main()
