"""Assembles calls from streamed fragments, whose index and id may be missing or all the same."""

from dataclasses import dataclass, field

from willdo.core.messages import ToolCall
from willdo.core.values import JsonObject, as_text
from willdo.models.reading.arguments import bracketed, read_arguments


@dataclass
class _Draft:
    id: str
    name: str = ""
    arguments: list[str] = field(default_factory=list)

    def is_followed_by(self, name: str) -> bool:
        """With no new id, a call shows by its name. Some servers repeat the name in every fragment."""
        written = "".join(self.arguments).strip()
        return bool(bracketed(written, 0)) if written else bool(self.name) and name != self.name


class StreamedCalls:
    def __init__(self) -> None:
        self._drafts: list[_Draft] = []
        self._by_index: dict[int | None, _Draft] = {}
        self._by_id: dict[tuple[int | None, str], _Draft] = {}

    def feed(self, fragment: JsonObject) -> None:
        function = fragment.get("function") or {}
        name, arguments = str(function.get("name") or ""), function.get("arguments")
        written = "" if arguments is None else as_text(arguments)
        draft = self._draft_for(fragment.get("index"), str(fragment.get("id") or ""), name, written)
        draft.name = draft.name or name
        draft.arguments.append(written)

    def finish(self, *, cut_short: bool) -> list[ToolCall]:
        return [_call(draft, cut_short) for draft in self._drafts if draft.name]

    def _draft_for(self, index: int | None, call_id: str, name: str, written: str) -> _Draft:
        current = self._by_index.get(index)
        draft = self._by_id.get((index, call_id)) if call_id and name else current
        if call_id and not name:
            draft = self._by_id.get((index, call_id), current)
        may_open = name and (not call_id or written.lstrip().startswith("{"))
        if draft and may_open and (written or not draft.id) and draft.is_followed_by(name):
            draft = None
        if draft is None:
            draft = self._by_id[index, call_id] = _Draft(call_id)
            self._drafts.append(draft)
        self._by_index[index] = self._by_index[None] = draft
        return draft


def _call(draft: _Draft, cut_short: bool) -> ToolCall:
    try:
        args = read_arguments("".join(draft.arguments), cut_short=cut_short)
    except ValueError as problem:
        return ToolCall(id=draft.id, name=draft.name, problem=str(problem))
    return ToolCall(id=draft.id, name=draft.name, args=args)
