"""A message as tokens, with its sentences and phrases, and the words in it that ask for a reminder."""

from dataclasses import dataclass
from functools import cached_property

from willdo.when.phrase.cursor import Cursor
from willdo.when.phrase.tokens import NOTHING, Kind, Token
from willdo.when.phrase.vocabulary import FILLERS, words

SENTENCE_ENDS = words(". ! ? ;") | {"\n"}
BREAKS = SENTENCE_ENDS | words(", - : (")
ASKING_VERBS = (
    "remind|ping|nudge|nag|poke|bug|prod|buzz|pester|prompt|alert|notify|warn me|us",
    "reminded|pinged|nudged|reminding|pinging|nudging|nagging me|us",
    "wake me|us up?",
    "get|hit me up",
    "don't|never let me|us forget",
    "do not let me|us forget",
    "don't forget",
    "do not forget",
    "help me remember",
    "jog my memory",
    "make sure i|we don't? forget|remember?",
    "be|get reminded|nudged|pinged|woken up?",
    "note to self",
)
NUDGES = "reminder|reminders|nudge|ping|alert|notification|alarm|timer|shout|poke|buzz|prod|prompt|reminding"
FIRST_WORDS = words(" ".join(pattern.split()[0] for pattern in (*ASKING_VERBS, NUDGES)).replace("|", " "))
WANTING = words("set me need want like love get have start add create put up for appreciate use do with")


@dataclass(frozen=True)
class Message:
    text: str
    tokens: list[Token]

    def __getitem__(self, at: int) -> Token:
        return self.tokens[at] if 0 <= at < len(self.tokens) else NOTHING

    def words(self, start: int, end: int) -> list[str]:
        return [token.word for token in self.tokens[max(start, 0) : max(end, 0)]]

    def cursor(self, at: int) -> Cursor:
        return Cursor(self.tokens, at=at)

    def opening(self, at: int) -> Cursor:
        """A cursor at the first word from `at` on that is not a greeting, a filler or punctuation."""
        while at < len(self.tokens) and (self[at].word in FILLERS or self[at].kind is Kind.MARK):
            at += 1
        return self.cursor(at)

    def start_of(self, at: int, breaks: frozenset[str] = BREAKS) -> int:
        """Where the phrase that holds a token begins."""
        return next((before + 1 for before in range(at - 1, -1, -1) if self[before].word in breaks), 0)

    def end_of(self, at: int, breaks: frozenset[str] = BREAKS) -> int:
        size = len(self.tokens)
        return next((after for after in range(at, size) if self[after].word in breaks), size)

    def quote(self, at: int) -> str:
        """A few words from a token on, to show the person."""
        last = self[min(self.end_of(at + 1), at + 4) - 1]
        return self.text[self[at].start : last.end][:60]

    @cached_property
    def ask(self) -> range | None:
        """The first "remind me" or the like. A verb outranks a noun such as "alarm"."""
        nouns = []
        for at, token in enumerate(self.tokens):
            if token.word in FIRST_WORDS or token.word in ("remember", "heads"):
                c = self.cursor(at)
                if c.take(*ASKING_VERBS):
                    return range(at, c.at)
                if c.take(NUDGES, "heads up", "remind|remember") and self._is_wanted(at, c):
                    nouns.append(range(at, c.at))
        return nouns[0] if nouns else None

    def _is_wanted(self, at: int, rest: Cursor) -> bool:
        """Not "ping the server", "remind Bob" or "check the alarm"."""
        word = self[at].word
        earlier = [token.word for token in self.tokens[max(at - 5, 0) : at] if not token.is_time_like]
        if word in ("remind", "remember"):
            return rest.sees("to") or (word == "remind" and not rest.peek().is_content)
        if word in ("reminder", "reminders", "reminding"):
            return not {"the", "what", "which", "any"} & set(earlier[-1:]) and not rest.sees(
                "email|emails|letter"
            )
        if not earlier:
            return word in ("alarm", "timer", "heads")
        return bool({"a", "an", "set"} & set(earlier[-2:]) and WANTING & set(earlier))
