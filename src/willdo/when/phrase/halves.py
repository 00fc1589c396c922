"""Which half of the day an hour means when it has no am or pm."""

from datetime import time

from willdo.core.errors import InvalidInput
from willdo.when.parts import DAY_SECONDS, clock_at, seconds_of
from willdo.when.phrase.said import Clash, Clock, Said, Unsure
from willdo.when.phrase.vocabulary import DAY_PARTS

# The hours that each day part can cover. The night runs past midnight.
HOURS = {
    "morning": range(12),
    "noon": range(10, 16),
    "afternoon": range(12, 20),
    "evening": range(15, 25),
    "night": range(17, 30),
    "midnight": range(23, 26),
}


def settle_times(said: Said) -> list[time]:
    clocks, parts = said.clocks, said.parts
    if said.hint and not clocks:
        raise Unsure("That part of the day has no fixed time. Add the time.")
    if said.hint and not parts:
        clocks = tuple(in_day_part(clock, said.hint) for clock in clocks)
    if not clocks:
        return [time(DAY_PARTS[part]) for part in parts]
    if not parts:
        return [
            settle(_beside(clock, clocks[index + 1 :], clocks[:index])) for index, clock in enumerate(clocks)
        ]
    if len(parts) == len(clocks):
        return [settle(clock, part) for clock, part in zip(clocks, parts, strict=True)]
    if len(parts) > 1 and len(clocks) > 1:
        raise Unsure("It is not clear which time goes with which part of the day. Add am or pm.")
    return [settle(clock, part) for clock in clocks for part in parts]


def settle(clock: Clock, part: str | None = None) -> time:
    if clock.hour > 24 or (clock.hour == 24 and clock.minute) or clock.minute > 59 or clock.second > 59:
        raise InvalidInput("That time does not exist. Use a time from 00:00 to 23:59.")
    if part:
        clock = in_day_part(clock, part)
        if not clock.exact or not {clock.hour, clock.hour + 24} & set(HOURS[part]):
            raise Clash(f"That time is not in the {part}. Give the time with am or pm.")
    if not clock.exact and clock.hour == 7:
        raise Unsure("7 could be morning or evening. Say 7am or 7pm.")
    hour = clock.hour + 12 * (not clock.exact and clock.hour < 7)
    return clock_at(hour * 3600 + (clock.minute - clock.early) * 60 + clock.second).replace(fold=clock.fold)


def in_day_part(clock: Clock, part: str) -> Clock:
    fitting = [hour % 24 for hour in HOURS[part] if hour % 12 == clock.hour % 12]
    return clock._replace(hour=fitting[0], exact=True) if fitting and not clock.exact else clock


def settle_range(opens: Clock, closes: Clock, part: str | None = None) -> tuple[time, time]:
    """A range runs forward, and is as short as its words allow."""
    if opens.exact or part:
        first = settle(opens, part)
    elif closes.exact:
        last = settle(closes)
        first = min(_both_halves(opens), key=lambda clock: _gap(clock, last))
    else:
        crosses_noon = 5 <= opens.hour < 12 and closes.hour % 12 <= opens.hour
        first = settle(opens, "morning" if crosses_noon else None)
    return first, first_after(closes, first)


def first_after(clock: Clock, earlier: time) -> time:
    return settle(clock) if clock.exact else min(_both_halves(clock), key=lambda later: _gap(earlier, later))


def _beside(clock: Clock, later: tuple[Clock, ...], earlier: tuple[Clock, ...]) -> Clock:
    """In a list, times rise: "6 and 8am" are both morning, and in "8am, 2 and 8" the last is evening."""
    if clock.exact:
        return clock
    marked = next((other for other in later if other.exact), None)
    if marked and clock.hour < min(marked.hour, 12) and marked.hour <= clock.hour + 12 and not earlier:
        return in_day_part(clock, "morning")
    if marked and not earlier and 8 <= clock.hour < later[0].hour % 12 and marked.hour > 12:
        raise Unsure(f"{clock.hour} could be morning or evening. Add am or pm to each time.")
    if earlier and clock.hour != 12:
        previous = settle(_beside(earlier[-1], (), earlier[:-1]))
        if (previous.hour, previous.minute, previous.second) >= clock[:3]:
            return clock._replace(hour=clock.hour + 12, exact=True)
    return clock


def _both_halves(clock: Clock) -> list[time]:
    return [settle(clock._replace(hour=clock.hour % 12 + half, exact=True)) for half in (0, 12)]


def _gap(earlier: time, later: time) -> int:
    return (seconds_of(later) - seconds_of(earlier)) % DAY_SECONDS or DAY_SECONDS
