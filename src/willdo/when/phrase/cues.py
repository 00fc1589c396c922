"""Words outside the schedule that say which half of the day a bare hour is in: "wake me", "to go to bed"."""

from collections.abc import Iterable
from dataclasses import replace
from datetime import datetime

from willdo.when.phrase.halves import settle
from willdo.when.phrase.message import Message
from willdo.when.phrase.said import Clock, Said, Unsure

WAKING = ("wake", "get", "alarm")
_HOURS_OF_NOTICE = 2
CUES = {
    range(4, 8): (
        "my|our|his|her|their morning",
        "make|eat|have|cook|with|before|after breakfast",
        "to get|wake up",
        "sunrise|dawn",
        "the|my|an early",
    ),
    range(20, 24): (
        "my|our|his|her|their evening|night|nightly|nighttime",
        "to|before|for bed",
        "to sleep",
        "for the night",
        "bedtime|goodnight",
        "wind down",
        "tonight's",
        "have|eat|serve dinner|supper",
    ),
}


def with_cues(said: Said, message: Message, now: datetime, mentioned: Iterable[Clock]) -> Said:
    """Waking settles an early hour. Any other cue is too weak for that, but is not overruled in silence.

    `mentioned` are the task's own times, as in "at 5:30, to leave for my 7am flight".
    """
    bare = [clock for clock in said.clocks if not clock.exact]
    if not bare or said.parts or said.hint:
        return said
    if message.ask and message[message.ask.start].word in WAKING:
        if len(bare) == len(said.clocks) and all(4 < clock.hour < 8 for clock in bare):
            return replace(said, parts=("morning",))
        is_nap = said.slots == {"clocks"} and 8 <= now.hour < bare[0].hour + 12
        if bare[0].hour <= 4 and not is_nap:
            raise _either(bare[0].hour)
    if len(said.clocks) == 1 and _suggests_other_half(settle(bare[0]).hour, message, mentioned):
        raise _either(bare[0].hour)
    return said


def _suggests_other_half(hour: int, message: Message, mentioned: Iterable[Clock]) -> bool:
    other = (hour + 12) % 24
    if any(clock.exact and 0 <= clock.hour - other <= _HOURS_OF_NOTICE for clock in mentioned):
        return True
    return any(
        other in hours and message.cursor(at).sees(*cues)
        for hours, cues in CUES.items()
        for at in range(len(message.tokens))
    )


def _either(hour: int) -> Unsure:
    return Unsure(f"{hour} could be in either half of the day here. Say {hour}am or {hour}pm.")
