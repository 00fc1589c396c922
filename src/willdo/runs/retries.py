"""Which calls that went wrong were made good by a later call.

Only a retry makes a call good: a call of the same tool that worked, and that was decided on after the first
had ended. Whatever went wrong, a retry with the same arguments counts. After a plain failure, so does one
whose arguments are a correction, which still names the same people and things. Where that is in doubt the
call stays undone, since a person can dismiss a false alarm and cannot see a false "done".
"""

import json
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher
from enum import Enum, auto
from functools import cached_property

from willdo.core.calls import CallStatus
from willdo.core.values import Json, as_text
from willdo.store.calls import StoredCall

WENT_WRONG = (CallStatus.FAILED, CallStatus.DENIED, CallStatus.UNKNOWN)
_MOST_PAIRS = 5_000
"""Past this many pairs of a failure and a success of one tool, corrections are not looked for."""
_ADDRESS = re.compile(r"([\w.+'-]+)@([\w-]+(?:\.[\w-]+)+)")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?")
_MOMENT = re.compile(r"\d{4}-\d\d-\d\d(?:[T ]\d.*)?|\d\d?:\d\d(?::\d\d)?")
_ID_PARAMETER = re.compile(r"(?:^|_)(?i:id)$|[a-z]I[dD]$")


def not_made_good(calls: Sequence[StoredCall]) -> list[StoredCall]:
    """Of a run's calls, which are in the order of their making, those that went wrong and stayed so."""
    if not (troubled := {call.tool for call in calls if call.tool and call.status in WENT_WRONG}):
        return []
    parents = {call.key for call in calls if call.tool}
    by_tool: dict[str | None, list[_Try]] = defaultdict(list)
    for place, call in enumerate(calls):
        if call.tool in troubled:
            by_tool[call.tool].append(_Try(call, place, _rounds(call.key, parents)))
    left = sorted(one.place for tries in by_tool.values() for one in _still_wrong(tries))
    return [calls[place] for place in left]


@dataclass(frozen=True, eq=False)
class _Try:
    call: StoredCall
    place: int
    rounds: tuple[tuple[str, str], ...]

    @cached_property
    def signature(self) -> str:
        return json.dumps(self.call.args, sort_keys=True)

    def is_in_other_round(self, other: "_Try") -> bool:
        """Calls of one round were decided on together, so none of them can be a retry of another."""
        differing = (pair for pair in zip(self.rounds, other.rounds, strict=False) if pair[0] != pair[1])
        return next((mine[0] == theirs[0] for mine, theirs in differing), False)


def _rounds(key: str, parents: set[str]) -> tuple[tuple[str, str], ...]:
    """The round that a call was made in: first of the run, then of each call that it was made inside.

    A round is the part of a key that follows the run or such a call: `round2` of a conversation, `again` of a
    plan, or `3` of a skill. Parts further down, such as a step or a fan-out's item, lie side by side.
    """
    parts = key.split("/")
    splits = (("/".join(parts[:depth]), part) for depth, part in enumerate(parts))
    return tuple((parent, part) for parent, part in splits if not parent or parent in parents)


def _still_wrong(tries: Sequence[_Try]) -> list[_Try]:
    """Of the calls of one tool."""
    wrong = [one for one in tries if one.call.status in WENT_WRONG]
    done = [one for one in tries if one.call.status is CallStatus.DONE]
    covered: dict[_Try, list[_Try]] = defaultdict(list)

    def is_retried(first: _Try, candidates: Sequence[_Try], fits: Callable[[_Try], bool]) -> bool:
        for retry in candidates:
            # One success can end a row of tries at the same thing. It cannot stand for two items of a round.
            is_later = retry.place > first.place and retry.is_in_other_round(first)
            if is_later and all(map(first.is_in_other_round, covered[retry])) and fits(retry):
                covered[retry].append(first)
                return True
        return False

    def is_corrected(first: _Try) -> bool:
        if first.call.status is not CallStatus.FAILED:
            return False
        # A step that failed before it had arguments is also settled if, put right, it had nothing to do.
        is_blank = not first.call.args and not first.call.sends
        left_out = [one for one in tries if is_blank and _is_same_step_skipped(first.call, one.call)]
        return is_retried(first, done + left_out, lambda retry: _Correction(first.call, retry.call).holds())

    alike: dict[str, list[_Try]] = defaultdict(list)
    for one in done:
        alike[one.signature].append(one)
    wrong = [one for one in wrong if not is_retried(one, alike[one.signature], lambda _: True)]
    return wrong if len(wrong) * len(done) > _MOST_PAIRS else [one for one in wrong if not is_corrected(one)]


def _is_same_step_skipped(first: StoredCall, later: StoredCall) -> bool:
    return later.status is CallStatus.SKIPPED and later.step == first.step


class _Form(Enum):
    ADDRESS = auto()
    NUMBER = auto()
    MOMENT = auto()
    CODE = auto()
    """An id, a path or a URL."""
    NAME = auto()
    """A word or two, such as a person's name or a choice from a list."""
    PROSE = auto()
    COLLECTION = auto()


def _form(value: Json) -> _Form:
    if isinstance(value, dict | list):
        return _Form.COLLECTION
    text = as_text(value).strip()
    for form, pattern in ((_Form.ADDRESS, _ADDRESS), (_Form.NUMBER, _NUMBER), (_Form.MOMENT, _MOMENT)):
        if pattern.fullmatch(text):
            return form
    words = len(text.split())
    if words == 1 and re.search(r"[\d/@]|\w\.\w", text):
        return _Form.CODE
    return _Form.PROSE if words > 2 else _Form.NAME


@dataclass(frozen=True)
class _Correction:
    """Whether a retry's arguments put right those of a failed call, or ask for something else."""

    failed: StoredCall
    retry: StoredCall

    def holds(self) -> bool:
        return self._corrects_fields(self.failed.args, self.retry.args)

    def _corrects_fields(self, old: dict[str, Json], new: dict[str, Json]) -> bool:
        added = [value for name, value in new.items() if name not in old]
        for name, value in old.items():
            if name in new:
                if not self._corrects(name, value, new[name]):
                    return False
            # A parameter may be left out. One that was only misnamed must have brought its value along.
            elif added and not any(_is_respelling(value, other) for other in added):
                return False
        return True

    def _corrects(self, name: str, old: Json, new: Json) -> bool:
        if old == new or old in (None, "", [], {}):
            return True
        if isinstance(old, dict) and isinstance(new, dict):
            return self._corrects_fields(old, new)
        if isinstance(old, list) or isinstance(new, list):
            return self._corrects_list(name, _as_list(old), _as_list(new))
        if _is_respelling(old, new):
            return True
        before, after = _form(old), _form(new)
        if _Form.ADDRESS in (before, after) or _addresses(old) - _addresses(new):
            return False
        if self._error_offers(old, new):
            return True
        if before is not after and _Form.PROSE not in (before, after):
            # A name was looked up and became an id, or a date was written as the tool wants it.
            return after is _Form.MOMENT or (before is _Form.NAME and after is not _Form.COLLECTION)
        if _ID_PARAMETER.search(name):
            return False
        if self._error_blames(name):
            is_out_of_range = before is after is _Form.NUMBER and self._crosses_a_limit(old, new)
            return self._was_turned_back or is_out_of_range or before in (_Form.MOMENT, _Form.PROSE)
        return before is _Form.PROSE and self._is_rewording(old, new)

    def _corrects_list(self, name: str, old: list[Json], new: list[Json]) -> bool:
        """Every item must still be there: a mail to Ann and Bo is not made good by one to Bo alone."""
        if self._was_turned_back and self._has_anchor and not _addresses(old):
            return self._error_blames(name) or all(_form(item) is not _Form.NUMBER for item in old)
        missing = [item for item in old if item not in new]
        fresh = [item for item in new if item not in old]
        return len(missing) <= len(fresh) and all(
            self._corrects(name, before, after) for before, after in zip(missing, fresh, strict=False)
        )

    def _is_rewording(self, old: Json, new: Json) -> bool:
        """Other words count only where an argument that stayed the same shows what they are for."""
        if self._was_turned_back:
            return self._has_anchor
        before, after = _words(old), _words(new)
        has_place = any(
            _form(value) in (_Form.ADDRESS, _Form.CODE) and re.search("[@./]", value)
            for value in self.retry.args.values()
            if isinstance(value, str)
        )
        return has_place and 2 * len(before & after) >= max(len(before), len(after))

    @property
    def _was_turned_back(self) -> bool:
        """willdo's own check refused the call, so its arguments were malformed and no tool saw them."""
        return not self.failed.sends

    @property
    def _has_anchor(self) -> bool:
        return any(
            _form(value) is not _Form.PROSE and _is_respelling(value, self.retry.args.get(name))
            for name, value in self.failed.args.items()
        )

    def _error_blames(self, name: str) -> bool:
        # A short name such as `to` is also an ordinary word, and counts only where it is marked as a name.
        word = re.escape(name)
        pattern = rf"(?<![^\W_]){word}(?![^\W_])" if len(name) > 3 else rf"\b{word}['\"`:]"
        return bool(re.search(pattern, self.failed.error or "", re.IGNORECASE))

    def _error_offers(self, old: Json, new: Json) -> bool:
        """The tool named the new value, as in "must be low or high" or "the next free time is 11:00"."""
        offered = rf"(?<![\w.-]){re.escape(as_text(new))}(?![\w-]|\.\w)"
        is_plain = _form(new) is not _Form.PROSE and _form(old) is not _Form.CODE
        return is_plain and bool(re.search(offered, self.failed.error or "", re.IGNORECASE))

    def _crosses_a_limit(self, old: Json, new: Json) -> bool:
        """Zero, or a number that the error names, lies between the value that failed and the new one."""
        low, high = sorted([float(old), float(new)])
        limits = {float(one) for one in _NUMBER.findall(self.failed.error or "")} - {float(old)}
        return any(low <= limit <= high for limit in {0, *limits})


def _is_respelling(old: Json, new: Json) -> bool:
    """The same thing written otherwise: in another case or type, more fully, or mistyped."""
    if old == new:
        return True
    before, after = _addresses(old), _addresses(new)
    if before and after:
        return all(any(_is_same_mailbox(one, other) for other in after) for one in before)
    words, new_words = _words(old), _words(new)
    if after and not before:
        # "Ann Lee" and "ann at example" may be ann@example.com. What is in the domain says nothing of who.
        mailboxes = _words(" ".join(mailbox for mailbox, _ in after))
        return bool((words - _words(" ".join(domain for _, domain in after))) & mailboxes)
    if not words or not new_words or _form(old) is _form(new) is _Form.MOMENT:
        return as_text(new).startswith(as_text(old))
    if _digits(old) != _digits(new):
        return False
    if "".join(_tokens(old)) == "".join(_tokens(new)):
        return True
    # A relative path may be made absolute. With any other folder before it, it names another file.
    if _form(new) is _Form.CODE and "/" in as_text(new):
        return as_text(new).startswith("/") and as_text(new).endswith(f"/{as_text(old)}")
    return words <= new_words


def _is_same_mailbox(old: tuple[str, str], new: tuple[str, str]) -> bool:
    return old[0] == new[0] and SequenceMatcher(None, old[1], new[1]).ratio() >= 0.85


def _addresses(value: Json) -> set[tuple[str, str]]:
    return set(_ADDRESS.findall(as_text(value)[:2_000].casefold()))


def _tokens(value: Json) -> list[str]:
    return re.findall(r"[^\W\d_]+|\d+", as_text(value).casefold())


def _words(value: Json) -> set[str]:
    return set(_tokens(value))


def _digits(value: Json) -> list[str]:
    return [token for token in _tokens(value) if token.isdigit()]


def _as_list(value: Json) -> list[Json]:
    if isinstance(value, str) and "," in value:
        return [part.strip() for part in value.split(",")]
    return value if isinstance(value, list) else [value]
