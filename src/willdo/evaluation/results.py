"""The result of each case, saved one line at a time so that an interrupted evaluation can resume."""

from collections.abc import Sequence
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import ValidationError

from willdo.core.errors import InvalidInput
from willdo.core.values import Record


class CaseResult(Record):
    id: str
    group: str
    model: str
    model_calls: int
    input_tokens: int
    output_tokens: int
    seconds: float


R = TypeVar("R", bound=CaseResult)


class ScoredResult(CaseResult):
    tools: bool
    edges: bool | None
    """This is None for a case that is not a plan."""
    arguments: bool
    replies: tuple[str, ...]
    error: str | None = None


class GroupTotal(Record):
    group: str
    cases: int
    model_calls: int
    input_tokens: int
    output_tokens: int
    seconds: float


class ScoredTotal(GroupTotal):
    tools: int
    plans: int
    edges: int
    """This counts only the cases in `plans`."""
    arguments: int


class ResultFile(Generic[R]):
    def __init__(self, path: Path, model: str, kind: type[R]) -> None:
        self.model = model
        self._kind = kind
        self._path = path
        written = path.read_bytes() if path.exists() else b""
        whole, newline, rest = written.rpartition(b"\n")
        is_cut = rest.startswith(b'{"id":') and not rest.rstrip().endswith(b"}")
        self.kept = {one.id: one for one in self._read(whole if is_cut else written)}
        if other := next((one.model for one in self.kept.values() if one.model != model), None):
            raise InvalidInput(f"{path} holds results of {other}, not {model}. Give another file.")
        # The file is opened at once, so that a path that cannot be written to costs no tokens.
        with path.open("ab") as file:
            if is_cut:
                file.truncate(len(whole + newline))
            elif rest:
                file.write(b"\n")

    def add(self, result: R) -> None:
        self.kept[result.id] = result
        with self._path.open("a", encoding="utf-8") as file:
            file.write(result.model_dump_json() + "\n")

    def _read(self, written: bytes) -> list[R]:
        lines = written.removeprefix(b"\xef\xbb\xbf").splitlines()
        try:
            return [self._kind.model_validate_json(line) for line in lines if line.strip()]
        except ValidationError:
            raise InvalidInput(
                f"{self._path} is not a file of results for this set. Give another, or a new one."
            ) from None


def totals(results: Sequence[ScoredResult]) -> list[ScoredTotal]:
    """Returns a total for each group, followed by the total of all groups."""
    groups = dict.fromkeys(result.group for result in results)
    each = [_total(group, [one for one in results if one.group == group]) for group in groups]
    return [*each, _total("all", results)]


def _total(group: str, results: Sequence[ScoredResult]) -> ScoredTotal:
    summed = ("tools", "edges", "arguments", "model_calls", "input_tokens", "output_tokens", "seconds")
    sums = {name: sum(getattr(one, name) or 0 for one in results) for name in summed}
    return ScoredTotal(
        group=group, cases=len(results), plans=sum(one.edges is not None for one in results), **sums
    )
