"""Results as a model may see them: every call has its share, and none is ever whole if it is large."""

from collections.abc import Mapping

from willdo.core.calls import Call, CallStatus
from willdo.core.values import as_text, shorten
from willdo.plans.asking import within
from willdo.plans.endings import Ending
from willdo.tools.results import excerpt

_LEAST_SHARE = 160


def digest(endings: Mapping[str, Ending], size: int) -> str:
    """At most about `size` bytes. If not every call has room, failures and the latest are kept."""
    calls = [
        (id, call)
        for id, ending in endings.items()
        for call in ending.calls or [Call(key="", step=id, status=CallStatus.DONE, result=ending.result)]
    ]
    entries = [
        (id, call, as_text(call.result) if call.status is CallStatus.DONE else "") for id, call in calls
    ]
    return within(size, lambda characters: _write(entries, characters))


def _write(entries: list[tuple[str, Call, str]], characters: int) -> str:
    headings = [_heading(id, call) for id, call, _ in entries]
    wants = [len(heading) + len(text) + 2 for heading, (_, _, text) in zip(headings, entries, strict=True)]
    shown = _chosen([call for _, call, _ in entries], wants, characters - 50)
    shares = _shares({index: wants[index] for index in shown}, characters - 50)
    parts = []
    for index in shown:
        _, call, text = entries[index]
        heading = shorten(headings[index], max(shares[index] - 2 - min(len(text), shares[index] * 2 // 3), 1))
        room = shares[index] - len(heading) - 2
        parts.append(
            f"{heading}\n{text if len(text) <= room else excerpt(call.result, call.id, room)}".strip()
        )
    if len(shown) < len(entries):
        parts.append(f"[{len(entries) - len(shown)} more calls are not shown.]")
    return "\n".join(parts)


def _heading(id: str, call: Call) -> str:
    args = ", ".join(f"{name}={shorten(as_text(value), 60)}" for name, value in call.args.items())
    what = f"{id}: {call.tool}({shorten(args, 200)})" if call.tool else id
    if call.status is CallStatus.DONE:
        return f"## {what}"
    return f"## {call.status.upper()} {what}\n{shorten(call.error or '', 500)}"


def _chosen(calls: list[Call], wants: list[int], characters: int) -> list[int]:
    """Failures first, but never so many that no result is left."""
    failed = [i for i, call in enumerate(calls) if call.status not in (CallStatus.DONE, CallStatus.SKIPPED)]
    first = failed[: max(1, characters // _LEAST_SHARE // 3)]
    rest = sorted(range(len(calls) - 1, -1, -1), key=lambda index: calls[index].status is not CallStatus.DONE)
    chosen = []
    for index in dict.fromkeys([*first, *rest]):
        characters -= min(wants[index], _LEAST_SHARE)
        if characters < 0:
            break
        chosen.append(index)
    return sorted(chosen)


def _shares(wants: dict[int, int], characters: int) -> dict[int, int]:
    """Equal shares, with what the small ones leave going to the large."""
    shares: dict[int, int] = {}
    for index in sorted(wants, key=wants.__getitem__):
        shares[index] = min(wants[index], characters // (len(wants) - len(shares)))
        characters -= shares[index]
    return shares
