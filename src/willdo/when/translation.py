"""Everyday rules in the person's language. Babel has the names and formats, and our tables the words."""

from collections.abc import Iterable
from datetime import date, datetime, time

from willdo.when.parts import WORKING_DAYS, NthWeekday, Unit, clock_text
from willdo.when.phrase.language import ENGLISH, language
from willdo.when.rule import Rule
from willdo.when.zones import day_end, day_start


def translate(sentence: str, code: str) -> str:
    return language(code).sentences.get(sentence, sentence)


def moment_in_words(moment: datetime, code: str = ENGLISH) -> str:
    if code == ENGLISH:
        return f"{moment:%a} {moment.day} {moment:%b %Y}, {clock_text(moment.time())}"
    from babel.dates import format_skeleton

    return f"{format_skeleton('yMMMEd', moment.date(), locale=code)}, {clock_text(moment.time())}"


def in_language(rule: Rule, code: str) -> str | None:
    """None for a rule that these sentences cannot say in full."""
    from babel.units import format_unit

    say = _Sentences(code)
    if rule.at:
        return say.listed(say.moment(moment.astimezone(rule.tzinfo)) for moment in rule.at)
    days = _days(rule, say)
    if days is None or not rule.unit or rule.exceptions or rule.shift or rule.weeks or rule.minutes:
        return None
    clauses = []
    if rule.step or rule.every > 1:
        clauses.append(say("interval", length=format_unit(rule.every, f"duration-{rule.unit}", locale=code)))
    if rule.step:
        opens, closes = map(clock_text, rule.window or (time(), time()))
        clauses += [days, say("window", opens=opens, closes=closes) * bool(rule.window)]
    else:
        days = days or (clauses.pop() if clauses else say("daily"))
        clauses.append(say("at", days=days, times=say.listed(map(clock_text, rule.times))))
    for name, limit, edge in (("start", rule.start, day_start), ("until", rule.until, day_end)):
        if limit:
            local = limit.astimezone(rule.tzinfo)
            clock = "" if limit == edge(local.date(), rule.tzinfo) else f" {clock_text(local.time())}"
            clauses.append(say(name, date=say.date(local) + clock))
    return ", ".join(filter(None, clauses))


def _days(rule: Rule, say: "_Sentences") -> str | None:
    from babel.dates import format_skeleton, get_day_names

    names, positions = get_day_names(locale=say.code), say("positions").split("|")
    fields = {
        name for name in ("weekdays", "days", "nth", "nth_weekdays", "dates", "months") if getattr(rule, name)
    }
    monthly = rule.every == 1 and rule.within in (None, Unit.MONTH)
    if not fields:
        return ""
    if fields == {"weekdays"}:
        is_range = rule.weekdays == WORKING_DAYS
        return (
            say("workdays")
            if is_range
            else say("weekdays", weekdays=say.listed(names[day] for day in rule.weekdays))
        )
    if monthly and (
        (fields == {"days"} and max(rule.days) <= 28 and min(rule.days) >= -1)
        or (rule.clamped_days and not rule.months)
    ):
        days = sorted(rule.clamped_days or rule.days, key=lambda day: day < 0)
        listed = say.listed(say("month-day", number=day) if day > 0 else say("last-day") for day in days)
        return say("month-days", days=listed) + say("or-last-day") * bool(rule.clamped_days)
    if monthly and fields == {"weekdays", "nth"} and len(rule.weekdays) == len(rule.nth) == 1:
        nth = NthWeekday(rule.nth[0], rule.weekdays[0])
        if nth.nth in (-1, 1, 2, 3, 4, 5):
            return say("nth-weekday", nth=positions[nth.nth - (nth.nth > 0)], weekday=names[nth.weekday])
    if rule.every == 1 and fields == {"dates"} and all(span.first == span.last for span in rule.dates):
        dates = (format_skeleton("MMMMd", date(2000, *span.first), locale=say.code) for span in rule.dates)
        return say("dates", dates=say.listed(dates))
    return None


class _Sentences:
    def __init__(self, code: str) -> None:
        self.code = code

    def __call__(self, name: str, **values: object) -> str:
        return language(self.code).sentences[name].format(**values)

    def listed(self, items: Iterable[str]) -> str:
        from babel.lists import format_list

        return format_list(list(items), locale=self.code)

    def date(self, moment: datetime) -> str:
        from babel.dates import format_date

        return format_date(moment.date(), "full", locale=self.code)

    def moment(self, moment: datetime) -> str:
        return self("once", date=self.date(moment), time=clock_text(moment.time()))
