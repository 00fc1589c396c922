"""The words that the grammar knows, and the ways that people spell them."""

from functools import lru_cache

from willdo.when.parts import MONTHS, WEEKDAYS, Unit


def words(text: str) -> frozenset[str]:
    return frozenset(text.split())


def table(text: str) -> dict[str, str]:
    """Entries of the form `meaning: form form form;`, as a map from each form to its meaning."""
    entries = (entry.split(":") for entry in text.split(";"))
    return {form: meaning.strip() for meaning, forms in entries for form in forms.split()}


def _counting(text: str, first: int = 1, step: int = 1) -> dict[str, int]:
    return {word: first + index * step for index, word in enumerate(text.split())}


CARDINALS = _counting(
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen",
    0,
) | _counting("twenty thirty forty fifty sixty seventy eighty ninety hundred", 20, 10)
ORDINALS = _counting(
    "first second third fourth fifth sixth seventh eighth ninth tenth eleventh twelfth thirteenth fourteenth "
    "fifteenth sixteenth seventeenth eighteenth nineteenth twentieth"
) | {"thirtieth": 30, "fortieth": 40, "fiftieth": 50, "hundredth": 100}
WEEKDAY_NUMBERS = {name: number for number, name in enumerate(WEEKDAYS)}
MONTH_NUMBERS = {name: number for number, name in enumerate(MONTHS, 1)}
UNITS = {unit.value: (1, unit) for unit in Unit} | {
    "fortnight": (2, Unit.WEEK),
    "decade": (10, Unit.YEAR),
}
FREQUENCIES = {f"{name}ly": size for name, size in UNITS.items() if name not in ("second", "day")} | {
    "daily": (1, Unit.DAY),
    "nightly": (1, Unit.DAY),
    "semiannually": (6, Unit.MONTH),
}
DAY_PARTS = {"morning": 9, "noon": 12, "afternoon": 15, "evening": 18, "night": 20, "midnight": 0}
COUNTABLE = frozenset({*WEEKDAYS, *UNITS, *DAY_PARTS}) | words("weekday weekend weeknight time")

SPELLINGS = table("""
    monday: mon mondy munday; tuesday: tue tues tusday teusday; wednesday: wed weds wensday wendsday wednsday
    wedensday; thursday: thu thur thurs thrusday; friday: fri firday fryday; saturday: sat saterday; sunday:
    sun; january: jan; february: feb febuary; march: mar; april: apr; june: jun; july: jul; august: aug;
    september: sep sept; october: oct; november: nov; december: dec; second: sec; minute: min mn minit; hour:
    hour's hr huor houre; day: dy; week: wk weeek; month: mo mth mnth mont monht motnh; year: yr yeer;
    quarter: qtr; weekday: wkday workday; weekend: wknd wkend; fortnight: fortnite; tomorrow: tmrw tmr tmw
    tmrow tomoz tomo tmoro tomoro tomorow tommorow tommorrow tommorro 2moro 2morrow 2mrw; today: tdy 2day
    todya toady; tonight: tonite 2nite 2night; night: nite nigth; morning: morn mornin; afternoon: arvo;
    evening: evenin; noon: midday noontime; oclock: o'clock o'clk; every: each evry evrey eveyr ervery everry
    evey eery evvery ever ev; daily: dialy dayly daliy dailly; yearly: annually anually annualy annual;
    semiannually: semiannual; other: othr ohter; alternate: alternating; until: till til 'til untill unitl
    untl; through: thru; between: btw btwn; except: exept excpet execpt excluding excl excepting barring;
    starting: startng strating startin beginning begining commencing effective; last: final; next: nxt; and: &
    +; at: @; the: teh; for: fro; from: frm; remind: remid remnd rmind remin reming; please: pls plz plez;
    you: u ya; don't: dont; i'm: im; i've: ive; it's: its; what's: whats; forty: fourty; twelfth: twelth;
    ninth: nineth; christmas: xmas; working: business work biz; every day: everyday evryday everday; every
    night: everynight; every week: everyweek; monday / wednesday / friday: mwf
""")
# Short forms that are also ordinary words or names. They count only with support from their neighbours.
DOUBTFUL = words("sat sun wed mon may march mar april june august jan dec")
MISSPELT = (
    *WEEKDAYS,
    *(month for month in MONTHS if len(month) > 5),
    *words("tomorrow tonight minute morning afternoon evening midnight weekday weekend fortnight monthly"),
    *words("weekly hourly yearly between remind reminder quarterly fortnightly"),
)
LOOKALIKES = words("""
    sundry sundae mourning moaning mooring morphing minuet weakly rewind remand remainder reminded reminds
    eventing evenly augusta augusto frida minutia minutiae yearn nearly mouthy weeny weedy
""")

TIME_WORDS = frozenset({*WEEKDAYS, *MONTHS, *UNITS, *FREQUENCIES, *DAY_PARTS}) | words("""
    today tonight tomorrow yesterday weekday weekend weeknight every am pm oclock christmas halloween
    biweekly bimonthly biannually twice thrice
""")
# Times that the parser cannot place.
VAGUE_TIMES = words("""
    sometime someday later soon eventually occasionally regularly periodically sometimes often shortly
    dawn dusk sunrise sunset sundown daybreak lunchtime dinnertime teatime bedtime overnight eod eow eom cob
    biweekly bimonthly biannually biannual semiweekly semimonthly payday midweek randomly
""")
OCCASIONS = words("""
    holiday holidays easter thanksgiving christmas halloween ramadan lent summer winter spring autumn fall
    term semester vacation school breakfast lunch dinner supper bed working meals meal moon birthday leap
    q1 q2 q3 q4 office
""")
DETERMINERS = words("the a an my our your his her their that this those these")
FUNCTION_WORDS = DETERMINERS | words("""
    at on in to of for from until through starting except between during after before around about and or but
    so if then please remind ping nudge tell send give let can could would will i i'd we you me it is with as
    only thanks again too also
""")
FILLERS = words("""
    please kindly hey hi hello ok okay so oh um uh well right also just yo willdo thanks thank cheers thx ta
    and btw hmm alright yeah yes actually quick quickly now great cool sure sorry mate there ty then
""")


@lru_cache(maxsize=4096)
def standard_form(word: str) -> tuple[str, bool]:
    """A word as the grammar spells it, and whether it was plural."""
    if word in SPELLINGS:
        return SPELLINGS[word], False
    singular = SPELLINGS.get(word[:-1], word[:-1]) if word.endswith("s") else ""
    if singular in COUNTABLE:
        return singular, True
    if len(word) < 5 or word in TIME_WORDS or word in LOOKALIKES or word in MISSPELT or "'" in word:
        return word, False
    for known in sorted(known for known in MISSPELT if known[0] == word[0]):
        if singular and known in COUNTABLE and _one_slip_apart(singular, known):
            return known, True
        if not singular and _one_slip_apart(word, known):
            return known, False
    return word, False


def _one_slip_apart(typed: str, known: str) -> bool:
    """One letter added, lost, changed, or swapped with the next."""
    at = next((i for i, (a, b) in enumerate(zip(typed, known, strict=False)) if a != b), None)
    if at is None:
        return abs(len(typed) - len(known)) == 1
    typed, known = typed[at:], known[at:]
    return typed[1:] in (known, known[1:]) or known in (known[0] + typed, typed[1::-1] + typed[2:])
