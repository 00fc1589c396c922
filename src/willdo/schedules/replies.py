"""Reading what the model wrote for a schedule, wherever in its reply it put it.

It is asked for the timing in plain English, which the parser then reads: a small model can translate,
and cannot fill in a rule's fields. Those are taken too, for prompts that ask for them.
"""

import json
import re
from dataclasses import replace
from datetime import datetime

from willdo.core.errors import InvalidInput
from willdo.core.model import Reply
from willdo.core.values import Json, JsonObject, shorten
from willdo.when import MAX_REQUEST, Kind, Reading, Rule, Target, read_request, read_rule
from willdo.when.phrase.task import title_of

_SEARCHED_CHARACTERS = 50_000
_OPENING = re.compile(r"""\{\s*["']""")
_ABOUT_THE_TASK = {"title", "instruction", "kind", "target"}
_REMARKS = {"reason", "description", "explanation", "ok", "fires", "source"}


def read_reply(reply: Reply, parsed: Reading, now: datetime) -> Reading:
    """The parser's reading, completed by the model's. `InvalidInput` says what the model must fix."""
    written = _last_object(reply.text) or _last_object(reply.reasoning)
    if not written:
        raise InvalidInput("The reply was cut short." if reply.cut_short else "It holds no JSON object.")
    instruction = shorten(_words(written.get("instruction")), 2 * MAX_REQUEST)
    reading = replace(
        parsed,
        title=title_of(_words(written.get("title")) or instruction) or parsed.title,
        instruction=instruction or parsed.instruction,
        kind=next((kind for kind in Kind if kind == _words(written.get("kind")).lower()), parsed.kind),
        target=Target.REPORT if _words(written.get("target")).lower() == Target.REPORT else Target.CHAT,
    )
    if parsed.ok:
        return reading
    if written.get("rule", {}) is None:
        return replace(reading, reason=shorten(_words(written.get("reason")), 300) or parsed.reason)
    given = _rule_of(written)
    try:
        rule = rule_from(given, now, parsed.zone)
    except InvalidInput as error:
        raise InvalidInput(f"{error}{' Write `when` in plain English.' * isinstance(given, str)}") from None
    return replace(
        reading, rule=rule, understood=rule.to_json(), source="model", unsure=False, reason="", choices=()
    )


def rule_from(given: Json, now: datetime, zone: str) -> Rule:
    """A rule from its fields, or from words that the parser is sure of."""
    if not isinstance(given, str):
        return read_rule(given, now=now, zone=zone)
    reading = read_request(given, now=now, zone=zone)
    if not reading.rule:
        raise InvalidInput(reading.reason)
    return reading.rule


def _rule_of(written: JsonObject) -> Json:
    """A field written beside the rule is part of it. Dropping one could widen the schedule."""
    rule = written.get("rule", {})
    beside = {name: written[name] for name in written.keys() - _ABOUT_THE_TASK - _REMARKS - {"rule"}}
    if isinstance(rule, dict) and not beside.keys() & rule.keys():
        return rule | beside
    if beside:
        raise InvalidInput(f"`{min(beside)[:40]}` is not a field. Put all of the timing in `when`.")
    return rule


def _last_object(text: str) -> JsonObject | None:
    """The last JSON object, since a model that thinks aloud writes its drafts first."""
    text, found, end = text[-_SEARCHED_CHARACTERS:], None, 0
    while opening := _OPENING.search(text, end):
        try:
            value, end = json.JSONDecoder().raw_decode(text, opening.start())
        except (ValueError, RecursionError):
            # What is inside a broken object is only a part of the schedule, so it is passed over too.
            end = _end_of_braces(text, opening.start())
            continue
        value = {name.strip().lower(): field for name, field in value.items()}
        if "when" in value and "rule" not in value:
            value["rule"] = value.pop("when")
        found = value if value.keys() & {"rule", *_ABOUT_THE_TASK} or not found else found
    return found


def _end_of_braces(text: str, start: int) -> int:
    depth = 0
    for brace in re.compile("[{}]").finditer(text, start):
        if not (depth := depth + (1 if brace[0] == "{" else -1)):
            return brace.end()
    return len(text)


def _words(value: Json) -> str:
    return value.strip() if isinstance(value, str) else ""
