"""What the scripted model is asked, and what it says. It proves machinery, never the quality of an answer."""

import json
import re
from collections.abc import Sequence
from dataclasses import dataclass

FIRST_WORD, LAST_WORD = "Alpha", "omega"
SURVEY = "Probe the ten stations, each against its reference, and sum up the readings."
LAYERS = (
    {"a": None, "b": None, "c": None, "d": None},
    {"e": "a", "f": "b", "g": "c"},
    {"h": "e", "i": "f", "j": "g"},
)
"""Each station, and the one whose reading it needs."""


@dataclass(frozen=True)
class Reply:
    pieces: Sequence[str] = ()
    calls: Sequence[tuple[str, dict]] = ()
    delay: float = 0
    gap: float = 0

    @property
    def tokens(self) -> int:
        return len("".join(self.pieces) + (json.dumps(self.calls) if self.calls else "")) // 4


def ask_for(chunks: int, gap_ms: int = 0) -> str:
    return f"Say {chunks} words, {gap_ms} ms apart."


def reply_to(request: dict) -> Reply:
    said = json.dumps(request["messages"])
    if SURVEY in said:
        return _survey(said, [tool["function"]["name"] for tool in request.get("tools") or ()])
    chunks, gap_ms = (re.findall(r"Say (\d+) words, (\d+) ms apart", said) or [(2, 0)])[-1]
    return Reply(_words(int(chunks)), gap=int(gap_ms) / 1000)


def _survey(said: str, tools: list[str]) -> Reply:
    """One second for each reply. It answers only when it has been shown every reading."""
    layer = next((one for one in LAYERS if not all(f"reading-{name}" in said for name in one)), None)
    if layer is None:
        return Reply(_words(20), delay=1)
    if "plan" in tools:
        return Reply(calls=[("plan", {"request": SURVEY})], delay=1)
    if "probe" in tools:
        wanted = [
            {"station": name, "reference": f"reading-{need}" if need else ""} for name, need in layer.items()
        ]
        return Reply(calls=[("probe", args) for args in wanted], delay=1)
    needs = {name: need or '""' for one in LAYERS for name, need in one.items()}
    lines = [f'{name} = stations.probe(station="{name}", reference={need})\n' for name, need in needs.items()]
    return Reply(lines, delay=1)


def _words(count: int) -> list[str]:
    return [FIRST_WORD, *[" word"] * (count - 2), f" {LAST_WORD}"]
