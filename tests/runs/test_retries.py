"""What makes good a call that went wrong."""

import pytest

from willdo.runs.retries import not_made_good
from willdo.store.calls import StoredCall

MAIL = {"to": "ann@example.com", "subject": "Invoice", "body": "Here is the invoice for May."}
TO_BO = MAIL | {"to": "bo@example.com"}


def call(key, args, status="done", error=None, tool="tool", sends=1):
    step = key.split("/")[1] if "/" in key else key
    return StoredCall(key=key, step=step, tool=tool, args=args, status=status, error=error, sends=sends)


def left(*calls):
    return [one.key for one in not_made_good(calls)]


def after_retry(first, error, second, sends=1):
    return left(call("round1/0", first, "failed", error, sends=sends), call("round2/0", second))


@pytest.mark.parametrize(
    ("first", "error", "second"),
    [
        (MAIL, "Try again later.", MAIL),
        (MAIL | {"to": "Ann"}, "Not an address.", MAIL),
        (MAIL | {"to": "Ann Lee"}, "Not an address.", MAIL | {"to": "ann.lee@example.com"}),
        (MAIL | {"to": "ann@example"}, "No such domain.", MAIL),
        (MAIL | {"to": "ann@exmaple.com"}, "No such domain.", MAIL),
        (MAIL | {"to": "Ann <ann@example.com>"}, "Not an address.", MAIL),
        (MAIL | {"to": ["ann", "bo@example.com"]}, "", MAIL | {"to": ["ann@example.com", "bo@example.com"]}),
        (MAIL | {"to": "ann@example.com"}, "Give a list.", MAIL | {"to": ["ann@example.com"]}),
        (MAIL | {"subject": ""}, "Empty.", MAIL),
        ({"to": "ann@example.com"}, "Incomplete.", MAIL),
        (MAIL, "Rejected as spam.", MAIL | {"body": "Here is your invoice for May, Ann."}),
        (MAIL, "The body is too long.", MAIL | {"body": "See the attachment."}),
        (MAIL | {"cc": "nobody"}, "Unknown cc.", MAIL),
        ({"title": "Dentist", "day": "tomorrow"}, "Unreadable.", {"title": "Dentist", "day": "2027-01-14"}),
        ({"title": "Dentist", "day": "14/01/2027"}, "Unreadable.", {"title": "Dentist", "day": "2027-01-14"}),
        (
            {"title": "Dentist", "date": "2027-02-30"},
            "No such date.",
            {"title": "Dentist", "date": "2027-02-28"},
        ),
        ({"start": "2027-01-14T10:00"}, "Needs a zone.", {"start": "2027-01-14T10:00:00+01:00"}),
        ({"room": "A", "at": "10:00"}, "Taken. 11:00 is free.", {"room": "A", "at": "11:00"}),
        ({"title": "Fix", "level": "urgent"}, "Use low or high.", {"title": "Fix", "level": "high"}),
        ({"customer": "Ann Lee", "tag": "vip"}, "Not found.", {"customer": "c_17", "tag": "vip"}),
        ({"id": "17"}, "Not found.", {"id": "T-17"}),
        ({"item": "tea", "count": 9}, "count can be at most 5.", {"item": "tea", "count": 3}),
        ({"invoice": 7, "amount": -50}, "The amount must be positive.", {"invoice": 7, "amount": 50}),
        ({"path": "/notes/a.txt", "text": "x"}, "Outside.", {"path": "notes/a.txt", "text": "x"}),
        ({"path": "a.txt", "text": "x"}, "Outside.", {"path": "/home/ann/a.txt", "text": "x"}),
        ({"fields": {"due": "Friday"}}, "Unreadable.", {"fields": {"due": "2027-01-15"}}),
    ],
)
def test_a_retry_with_corrected_arguments_makes_a_failure_good(first, error, second):
    assert after_retry(first, error, second) == []


@pytest.mark.parametrize(
    ("first", "error", "second"),
    [
        (MAIL, "Failed to send.", TO_BO),
        (MAIL, "'to': ann@example.com is full. Try bo@example.com.", TO_BO),
        (MAIL, "Mailbox full.", MAIL | {"to": "anna@example.com"}),
        (MAIL | {"to": "info@acme.com"}, "Bounced.", MAIL | {"to": "info@globex.com"}),
        (MAIL | {"to": "Ann"}, "Not an address.", TO_BO),
        (MAIL | {"to": "ann@example"}, "No such domain.", TO_BO),
        (MAIL | {"to": "Ann"}, "Failed to send.", MAIL | {"to": "Bo"}),
        (MAIL | {"to": ["ann@example.com", "bo@example.com"]}, "Bounced.", TO_BO),
        (MAIL | {"to": "ann@example.com, bo@example.com"}, "Bounced.", TO_BO),
        (MAIL | {"to": ["Ann", "Bo"]}, "Bounced.", MAIL | {"to": ["Bo"]}),
        (MAIL | {"to": "Ann, Bo"}, "Bounced.", MAIL | {"to": "Bo"}),
        (MAIL, "Try again later.", MAIL | {"subject": "Party", "body": "Come on Saturday at eight."}),
        ({"recipient": "ann@example.com"}, "Unknown parameter.", {"to": "bo@example.com"}),
        ({"customer": "Ann", "tag": "vip"}, "That customer is locked.", {"customer": "Bo", "tag": "vip"}),
        ({"ticket": 17, "state": "closed"}, "The ticket 17 is locked.", {"ticket": 18, "state": "closed"}),
        ({"ticket": 17}, "HTTP 409: the ticket is locked.", {"ticket": 18}),
        ({"order_id": 17}, "order_id 17 is 1 of 2 locked.", {"order_id": 18}),
        ({"order": "A-1"}, "The order is on hold.", {"order": "A-2"}),
        ({"path": "a.txt", "text": "x"}, "The path is read-only.", {"path": "b.txt", "text": "x"}),
        ({"path": "a.txt", "text": "x"}, "Read-only.", {"path": "old/a.txt", "text": "x"}),
        ({"name": "Ann Lee"}, "Locked.", {"name": "Ann"}),
        ({"text": "Call Ann about it"}, "Busy.", {"text": "Call Bo about it"}),
        ({"day": "2027-01-11", "hours": 8}, "Busy.", {"day": "2027-01-12", "hours": 8}),
        ({"invoice": 7, "amount": 500}, "Card declined.", {"invoice": 7, "amount": 5}),
    ],
)
def test_a_call_about_someone_or_something_else_makes_nothing_good(first, error, second):
    assert after_retry(first, error, second) == ["round1/0"]


def test_what_willdos_own_check_turned_back_may_be_rewritten_for_the_same_target():
    draft = {"name": "Tea timer", "code": "def run(): oops", "tools": ["clock.new"]}
    fixed = {"name": "tea-timer", "code": "def run() -> int:\n    return 3", "tools": ["clock.now"]}

    assert after_retry(draft, "test_it failed.", fixed, sends=0) == []
    assert after_retry({"level": "top"}, "level: 'top' is not allowed.", {"level": "high"}, sends=0) == []
    assert after_retry({"name": "Ann"}, "'text' is required.", {"name": "Bo", "text": "Hi"}, sends=0) != []


@pytest.mark.parametrize("status", ["denied", "unknown"])
def test_only_the_same_arguments_make_good_a_denial_or_an_unknown_outcome(status):
    first = call("round1/0", MAIL | {"to": "Ann"}, status)

    assert left(first, call("round2/0", MAIL)) == ["round1/0"]
    assert left(first, call("round2/0", first.args)) == []


@pytest.mark.parametrize(
    ("first", "second", "is_retry"),
    [
        ("round1/0", "round1/1", False),
        ("steps/sent/0", "steps/sent/1", False),
        ("steps/again", "steps/again2", False),
        ("steps/loop/0/sent", "steps/loop/1/sent", False),
        ("round1/9/steps/sent/0", "round1/9/steps/sent/1", False),
        ("round1/9/steps/sent", "round1/8/again/sent", False),
        ("steps/sent/0", "again/sent", True),
        ("again/sent", "again2/other/3", True),
        ("round1/9/steps/sent", "round1/9/again/sent", True),
        ("round1/9/steps/sent", "round2/0", True),
        ("round1/9/1", "round1/9/2", True),
    ],
)
def test_a_retry_comes_in_a_later_round_and_never_beside_the_failure(first, second, is_retry):
    composites = [call(key, {}, tool="composite") for key in ("round1/8", "round1/9")]

    assert left(*composites, call(first, MAIL, "failed"), call(second, MAIL)) == [first] * (not is_retry)


def test_an_earlier_success_or_another_tool_makes_nothing_good():
    failed = call("round2/0", MAIL, "failed")

    assert left(call("round1/0", MAIL), failed, call("round3/0", MAIL, tool="other")) == ["round2/0"]


def test_one_success_ends_a_row_of_tries_but_stands_for_one_item_only():
    tries = [call(f"round{number}/0", MAIL, "failed") for number in (1, 2)]
    items = [call(f"steps/sent/{number}", {}, "failed", sends=0) for number in (0, 1)]

    assert left(*tries, call("round3/0", MAIL)) == []
    assert left(*items, call("again/sent/0", MAIL)) == ["steps/sent/1"]


def test_a_step_that_never_had_arguments_is_settled_by_its_next_round():
    blank = call("steps/sent", {}, "failed", sends=0)

    assert left(blank, call("again/mailed", MAIL)) == []
    assert left(blank, call("again/sent", {}, "skipped", sends=0)) == []
    assert left(blank) == ["steps/sent"]
