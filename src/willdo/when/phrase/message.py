"""A message's structure: where it asks for a reminder, where its phrases end, and whether it is a request."""

from functools import cached_property
from itertools import pairwise

from willdo.when.phrase.language import ENGLISH
from willdo.when.phrase.patterns import words
from willdo.when.phrase.tokens import tokenize
from willdo.when.phrase.word_classes import (
    ASKING_NOUNS,
    ASKING_VERBS,
    BREAKS,
    CLOSED_CLASS,
    CORRECTIONS,
    DETERMINERS,
    FRAME,
    LINKS,
    NEGATIONS,
    PLACING,
    QUESTIONS,
    SENTENCE_ENDS,
    SUBJECTS,
    SUBORDINATING,
    WANTING,
    is_about_time,
)

SCHEDULES = ASKING_NOUNS | words(
    "remind-me reminding schedule schedules notification notifications alert alerts"
)
MOVING = words("change move reschedule edit postpone push shift update make switch set snooze bump delay")
STOPPING = words("cancel stop delete remove pause disable mute resume off quit forget scrap drop kill except")


class SplitMessage:
    def __init__(self, text: str) -> None:
        self.text = text
        self.language, self.tokens = tokenize(text)
        self.words = [token.word for token in self.tokens]

    def __getitem__(self, at: int) -> str:
        return self.words[at] if 0 <= at < len(self.words) else ""

    def __len__(self) -> int:
        return len(self.words)

    @property
    def is_english(self) -> bool:
        return self.language == ENGLISH

    def written(self, first: int, last: int) -> str:
        return self.text[self.tokens[first].start : self.tokens[min(last, len(self) - 1)].end]

    def is_name(self, at: int) -> bool:
        return 0 < at < len(self) and self.written(at, at).istitle()

    def start_of(self, at: int, breaks: frozenset[str] = BREAKS) -> int:
        """Where the phrase that holds a token begins."""
        return next((before + 1 for before in range(at - 1, -1, -1) if self[before] in breaks), 0)

    def end_of(self, at: int, breaks: frozenset[str] = BREAKS) -> int:
        return next((after for after in range(at, len(self)) if self[after] in breaks), len(self))

    def opening(self, at: int) -> int:
        """The first place from `at` on that holds more than a greeting or punctuation."""
        return next((place for place in range(at, len(self)) if self[place] not in FRAME), len(self))

    def ends_phrase(self, at: int) -> bool:
        """Whether the word there cannot be a noun that the words before it describe."""
        return self[at] in CLOSED_CLASS or at == self.ask

    def is_subordinate(self, at: int) -> bool:
        """It is in a clause such as "that the shop shuts at 6". In "do that daily", "that" opens none."""
        begins = self.start_of(at, SENTENCE_ENDS | ASKING_VERBS | {",", "so"})
        return any(
            self[place] in SUBORDINATING and not (self[place] == "that" and self._is_pronoun(place))
            for place in range(begins, at)
        )

    def _is_pronoun(self, at: int) -> bool:
        return self[at - 1] in ("do", "doing", "repeating") or self[at + 1] in ("every", "daily", "weekly")

    @cached_property
    def ask(self) -> int | None:
        """The place of the first "remind me", or else of a reminder, alarm or timer that is asked for."""
        verbs = (at for at, word in enumerate(self.words) if word in ASKING_VERBS)
        nouns = (at for at, word in enumerate(self.words) if word in ASKING_NOUNS and self._is_wanted(at))
        return next(verbs, next(nouns, None))

    @property
    def asking_word(self) -> str:
        return "" if self.ask is None else self[self.ask]

    def _is_wanted(self, at: int) -> bool:
        """Not "test alarm", "send Bob a reminder" or "text me at 8 to set an alarm"."""
        before = self.words[self.start_of(at) : at]
        if any(word == "to" and previous not in WANTING for previous, word in pairwise(before)):
            return False
        while before and (is_about_time(before[-1].removesuffix("'s"))):
            before.pop()
        if before[-1:] in (["a"], ["an"]):
            return len(before) == 1 or before[-2] in WANTING | FRAME | {"of"} or is_about_time(before[-2])
        if before and before[-1] in DETERMINERS:
            return before[-2:-1] == ["set"]
        return not before or before[-1] in WANTING | FRAME | PLACING or bool({"set", "a"} & set(before[-3:]))

    @cached_property
    def is_edit(self) -> bool:
        """Whether it changes or stops something, as "make it 8 instead" does."""
        begins = self.opening(0)
        corrects = self[begins] in CORRECTIONS | {"not"} or self[begins + 1] in ("mean", "meant")
        begins = self.opening(begins + corrects)
        if self.ask is not None and self.asking_word in ASKING_VERBS:
            begins = max(begins, self.opening(self.start_of(self.ask)))
        begins += self[begins] in ("let's", "lets", "turn", "better")
        has_task = self.ask is not None and bool(LINKS & set(self.words[self.ask :]))
        instead = any(word == "instead" and self[at + 1] != "of" for at, word in enumerate(self.words))
        replaces = instead and (not has_task or self[len(self) - 1] == "instead")
        return (
            self._orders_change(begins) or replaces or (corrects and not has_task) or "anymore" in self.words
        )

    def _orders_change(self, at: int) -> bool:
        verb, rest = self[at], self.words[at + 1 : self.end_of(at, SENTENCE_ENDS | {"to", "and", "for"})]
        if verb in ("unschedule", "snooze") or (
            verb == "cancel" and not self.is_english and self.ask is None and "every" not in rest
        ):
            return True
        nouns = (place for place in range(at + 1, at + 1 + len(rest[:7])) if self[place] in SCHEDULES)
        names_schedule = any(
            self.ends_phrase(place + 1) or is_about_time(self[place + 1]) or self[place] == "reminding"
            for place in nouns
        )
        if verb in MOVING and rest[:1] in (["it"], ["that"]):
            whither = next((word for word in self.words[at + 2 :] if word not in CLOSED_CLASS), "")
            return is_about_time(whither) or whither in ("back", "forward", "up", "")
        return names_schedule and verb in (MOVING | STOPPING) - {"set"} and not {"a", "an"} & set(rest[:2])

    def why_not_a_request(self, schedule: int) -> str | None:
        """`schedule` is the place of the first words about time."""
        if self.is_edit:
            return "That stops or changes something. It is not a request for a new schedule."
        focus = schedule if self.ask is None else self.ask
        begins = self.opening(self.start_of(focus, SENTENCE_ENDS if self.ask is None else BREAKS | {"but"}))
        asks_to_be_told = self[focus + 1] in QUESTIONS and focus < schedule and self.is_english
        if (begins < focus and self._opens_question(begins)) or asks_to_be_told:
            return "That is a question, not a request for a schedule."
        lead_in = self.words[begins:focus]
        if NEGATIONS & set(lead_in[:3] if self.ask is None else lead_in) or self.words[:focus][-2:] == [
            "thanks",
            "for",
        ]:
            return "That is not a request for a new schedule."
        return None

    def _opens_question(self, at: int) -> bool:
        first, second, third = self[at], self[at + 1], self[at + 2]
        if first in ("will", "should") and second == "it":
            return self.ask is None
        if first in ("do", "have", "should", "will", "can"):
            return (
                second in SUBJECTS - {"it"}
                and self.ask is None
                and not (first == "can" and third in ("have", "get"))
            )
        if first == "when":
            return second in words("is do does was did will should")
        return first in QUESTIONS and second != "about"
