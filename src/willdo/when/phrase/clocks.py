"""Which half of the day an hour is in. Only the words about time decide, and never the task's nouns."""

from collections.abc import Sequence
from datetime import time
from itertools import pairwise, product

from willdo.core.errors import InvalidInput
from willdo.when.parts import DAY_SECONDS, clock_at
from willdo.when.phrase.message import SplitMessage
from willdo.when.phrase.timing import PART_HOURS, Clock, Timing, Unsure

NOON = DAY_SECONDS // 2
MOST_OPEN_HOURS = 10
LEAD_TIME = 3 * 3600


def candidates(clock: Clock) -> list[int]:
    """Seconds from midnight, the usual meaning first. The small hours of a night run into the next day."""
    hour = clock.hour
    if hour is None:
        return [PART_HOURS[clock.part] * 3600]
    twelve = clock.half in ("am", "pm")
    if (
        clock.minute > 59
        or clock.second > 59
        or (hour, clock.minute) > (24, 0)
        or (hour > 12 and clock.half == "am")
    ):
        raise InvalidInput(f"There is no such time as {hour}:{clock.minute:02}{clock.half * twelve}.")
    rest = (clock.minute - clock.early) * 60 + clock.second
    early, late = (hour % 12 * 3600 + rest + half for half in (0, NOON))
    if twelve or hour > 12 or hour == 0 or (clock.half == "24" and not clock.part):
        said = (late if clock.half == "pm" else early) if twelve else hour * 3600 + rest
        if (clock.part == "morning" and said > NOON) or (clock.part == "afternoon" and said < NOON):
            raise Unsure(f"{clock_at(said):%H:%M} is not in the {clock.part}.")
        overnight = clock.part in ("evening", "night") and said < NOON // 2
        return [said + DAY_SECONDS if overnight or said < 0 else said]
    match clock.part:
        case "morning":
            return [late if early < 0 else early]
        case "noon":
            return [early if hour == 11 else late]
        case "evening" | "night" if hour == 12 or (clock.part == "night" and hour < 5):
            return [early + DAY_SECONDS]
        case "afternoon" | "evening" | "night":
            return [late]
    if clock.half == "h":
        return [hour * 3600 + rest]
    return [late] if hour == 12 else [early, late] if hour >= 7 else [late, early]


def exactly(seconds: int) -> Clock:
    return Clock(seconds // 3600 % 24, seconds // 60 % 60, seconds % 60, "24")


def on_24_hours(timing: Timing) -> Timing:
    """The other languages use the 24-hour clock unless they name a part of the day, and put the day first."""

    def read(clock: Clock | None) -> Clock | None:
        return clock and clock._replace(half=clock.half or "h")

    return timing.but(
        times=tuple(map(read, timing.times)),
        window=timing.window and tuple(map(read, timing.window)),
        start_time=read(timing.start_time),
        until_time=read(timing.until_time),
        days=tuple(day._replace(otherwise=None) for day in timing.days),
    )


def waking(timing: Timing, message: SplitMessage) -> Timing:
    """ "Wake me at 6" is in the morning. An alarm with a purpose may be for either half of the day."""
    if len(timing.times) != 1 or len(options := candidates(timing.times[0])) == 1:
        return timing
    hour, is_alarm = timing.times[0].hour, message.asking_word == "alarm"
    if is_alarm and hour in (5, 6, 7) and "to" in message.words:
        raise _which_half(timing)
    if (message.asking_word == "wake-me" and hour in (4, 5, 6, 7)) or (is_alarm and hour in (5, 6, 7)):
        return timing.but(times=(exactly(min(options)),))
    return timing


def check_half_of_day(timing: Timing, own_times: list[Clock]) -> None:
    """The task's own time may point to the other half of the day, as in "at 5:30 for my 7am flight"."""
    if len(timing.times) != 1 or len(options := candidates(timing.times[0])) == 1:
        return
    other = options[1]
    for own in own_times:
        if own.part in ("morning", "evening", "night") and own.hour is None:
            points = 5 * 3600 <= other < NOON if own.part == "morning" else other > NOON
        else:
            points = own.half in ("am", "pm") and 0 <= candidates(own)[0] - other <= LEAD_TIME
        if points:
            raise _which_half(timing)


def _which_half(timing: Timing) -> Unsure:
    [clock] = timing.times
    readings = (timing.but(times=(exactly(one),)) for one in candidates(clock))
    return Unsure(f"Is that {clock.hour}am or {clock.hour}pm?", *readings)


def seconds_of_times(timing: Timing) -> list[int]:
    """A list runs forward through the day, and as many times come out as went in."""
    clocks = list(timing.times)
    if any(clock.half == "24" for clock in clocks):
        clocks = [clock._replace(half=clock.half or "24") if clock.colon else clock for clock in clocks]
    options = [candidates(clock) for clock in clocks]
    usual = tuple(one[0] for one in options)
    open_hours = [clock.hour for clock, one in zip(clocks, options, strict=True) if len(one) > 1]
    if not open_hours:
        return list(usual)
    if len(open_hours) > MOST_OPEN_HOURS:
        raise Unsure("Those times could be in either half of the day. Use am and pm, or the 24-hour clock.")
    forward = [choice for choice in product(*options) if _runs_forward(choice)]
    # In "8 and 10pm", the "pm" may be meant for both.
    shares_pm = len(clocks) == 2 and clocks[1].half == "pm" and usual[0] < NOON
    if len(forward) == 1:
        return list(forward[0])
    if usual in forward and not shares_pm and (7 not in open_hours or len(clocks) > 1):
        return list(usual)
    hour = 7 if 7 in open_hours else open_hours[0]
    readings = (timing.but(times=tuple(map(exactly, choice))) for choice in forward or [usual])
    raise Unsure(f"Is that {hour}am or {hour}pm?", *readings)


def window_of(timing: Timing) -> tuple[time, time]:
    assert timing.window
    first, last = timing.window
    opens, closes = ([one % DAY_SECONDS for one in candidates(clock)] for clock in timing.window)
    if len(opens) > 1 and last.half == "24" and first.colon:
        opens = [min(opens)]
    if len(closes) > 1 and first.half == "24" and last.colon:
        closes = [min(closes)]
    if len(opens) > 1:
        before = [one for one in opens if one < closes[0]] if len(closes) == 1 else []
        if len(before) == 1:
            opens = before
        elif (before and opens[0] < NOON) or first.hour in (5, 6):
            readings = (timing.but(window=(exactly(one), last)) for one in opens)
            raise Unsure(f"Does it begin at {first.hour}am or {first.hour}pm?", *readings)
    if last.hour == 12 and not (last.half or last.part or (last.colon and first.half == "24")):
        closes.append(closes[0] - NOON)
    return clock_at(opens[0]), clock_at(min(closes, key=lambda one: (one - opens[0] - 1) % DAY_SECONDS))


def _runs_forward(seconds: Sequence[int]) -> bool:
    return all(earlier < later for earlier, later in pairwise(seconds))
