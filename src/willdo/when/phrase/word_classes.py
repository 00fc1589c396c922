"""The closed classes of words from which a sentence's structure is told. None holds a task's nouns."""

import re

from willdo.when.parts import MONTHS, WEEKDAYS
from willdo.when.phrase.grammar import ADVERBS, UNITS
from willdo.when.phrase.patterns import words
from willdo.when.phrase.tokens import OTHER_NUMBER

SENTENCE_ENDS = words(". ! ? ;") | {"\n"}
BREAKS = SENTENCE_ENDS | words(", - : ( ) so")
ENDS = BREAKS | {""}
COURTESIES = words("please hello thanks")
FRAME = BREAKS | COURTESIES | words("also just and then now cron crontab rrule")
LINKS = words("to that about of for saying de")
DETERMINERS = words("the a an my our your his her their its this that these those some any")
SUBJECTS = words("i we he she they it you there i'm im we're i've i'll he's she's they're")
COPULAS = words("is are was were 's")
QUESTIONS = words(
    "what what's whats when's where why who which how is are was were did didn't does doesn't has"
)
NEGATIONS = words("don't dont never not no didn't won't doesn't needn't")
CORRECTIONS = words("actually no nope wait oops sorry rather mean meant instead")
SUBORDINATING = words("that if whether why what what's how which who because saying when where while")
OWNING = words(
    "for of about from since than to by before after due last next past with within between into as"
)
"""After these, a time describes the task's object, as in "a table for Friday"."""
PLACING = words(
    "on in at by until before after during every this next last around from starting through except"
)
QUALIFYING = words("""
    before after until through except unless not or past around between during starting from within every
    whenever when while once early late mid half quarter last next following x minus
    other since per / excluded included including bar ahead earlier prior beforehand without ago
""")
"""Beside a schedule, these may change its meaning."""
CLOSED_CLASS = FRAME | LINKS | DETERMINERS | SUBORDINATING | OWNING | QUALIFYING | PLACING | SUBJECTS
CLOSED_CLASS |= {"", "again", "but", "only", "remind-me", "wake-me"}

ASKING_VERBS = words("remind-me wake-me")
ASKING_NOUNS = words("reminder alarm timer")
WANTING = words("""
    set up a an me us i i'd id we can could may get have need want like love appreciate add create make put in
    give send schedule start new little quick friendly gentle would repeating pop to be you
""")

DAY_WORDS = words("today tomorrow yesterday workday workdays weekend weekends")
DAY_WORDS |= {day + plural for day in WEEKDAYS for plural in ("", "s")}
CLOCK_WORDS = words("am pm oclock noon midnight")
PARTS = words("morning afternoon evening night mornings afternoons evenings nights")
REPEAT_WORDS = words("every whenever repeating often nightly biweekly bimonthly times per") | {*ADVERBS}
TIME_WORDS = DAY_WORDS | CLOCK_WORDS | PARTS | REPEAT_WORDS | words("someday sometime lunchtime eve")
TIME_WORDS |= {*MONTHS, *UNITS} - {"second"}
DATE = re.compile(r"\d+([-./])\d+\1\d+|\d+/\d+|'\d\d")


def is_about_time(word: str) -> bool:
    return word in TIME_WORDS or word[:1].isdigit() or word == OTHER_NUMBER or bool(DATE.fullmatch(word))
