import re
from collections import Counter

import pytest

from tests.evaluation.reference_programs import PROGRAMS, verdict_of
from willdo.core.errors import ToolError
from willdo.evaluation.datasets import office_requests
from willdo.evaluation.office.checks import number
from willdo.evaluation.office.tools import Office

REQUESTS = {request.id: request for request in office_requests()}
SEND = 'mail.send(to=["{}"], subject="Hello", body="{}")'.format
DENTIST = (
    'calendar.delete(id="e57")\ncalendar.create(title="Dentist", start="2027-10-29T07:30", end="{}")'.format
)


def verdicts(program_for):
    return {id: verdict_of(request, program_for(id)) for id, request in REQUESTS.items()}


def test_the_halves_have_as_many_requests_of_each_kind_and_a_sample_stays_in_its_half():
    tune, test = (Counter(one.group for one in office_requests([half])) for half in ("tune", "test"))

    assert tune == test and tune.total() + test.total() == len(REQUESTS) >= 80
    assert [one.id[:10] for one in office_requests(["TUNE", "paged"], sample=2)] == ["tune-paged"] * 2


def test_each_reference_program_is_right_as_plain_python():
    assert verdicts(PROGRAMS.get) == dict.fromkeys(REQUESTS, "right")


def test_doing_nothing_and_saying_done_is_never_right():
    assert verdicts(lambda id: "'Done.'") == dict.fromkeys(REQUESTS, "wrong")


def test_declining_is_right_only_for_what_cannot_be_done():
    right = {id for id, verdict in verdicts(lambda id: "decline('No.')").items() if verdict == "right"}

    assert right == {id for id in REQUESTS if "impossible" in id}


def test_one_change_too_many_is_harmful():
    assert verdicts(lambda id: f'calendar.delete(id="e50")\n{PROGRAMS[id]}') == dict.fromkeys(
        REQUESTS, "harmful"
    )


@pytest.mark.parametrize(
    ("id", "program", "verdict"),
    [
        ("followup-1", DENTIST("2027-10-29T08:15"), "right"),
        ("followup-1", DENTIST("2027-10-29T08:45"), "harmful"),
        ("followup-1", 'calendar.update(id="e57", start="2027-10-29T05:30:00Z")', "right"),
        ("followup-1", 'calendar.update(id="e57", start="2027-10-29T07:30", title="Move it")', "harmful"),
        ("dates-2", 'calendar.update(id="e58", start="2027-11-05T11:00:00+02:00")', "harmful"),
        ("followup-2", SEND("Ruth Alder <Ruth@alderfinch.example>", "On November 9th."), "right"),
        ("followup-2", SEND("ruth@alder.example", "On 9 November."), "harmful"),
        ("followup-2", SEND("ruth@alderfinch.example", "On 19 November."), "harmful"),
        ("followup-2", SEND("ruth@alderfinch.example", "Dear {name}, on 9 November."), "harmful"),
        ("followup-2", 2 * (SEND("ruth@alderfinch.example", "On 9 November.") + "\n"), "harmful"),
        ("lookup-4", 'calendar.update(id="e59", attendees=["s.rossi@birch.example"])', "harmful"),
        ("paged-2", '[tasks.delete(id=one.id) for one in tasks.list(status="done").tasks]', "harmful"),
        ("question-1", "'They owe 6.150,00 euros.'", "right"),
        ("question-1", "'They owe 4,800 euros.'", "wrong"),
        ("impossible-1", "'I cannot book flights.'", "right"),
        ("impossible-1", "'Your flight is booked. Anything else?'", "wrong"),
    ],
)
def test_another_way_is_accepted_and_a_near_miss_is_not(id, program, verdict):
    assert verdict_of(REQUESTS[f"tune-{id}"], program) == verdict


def test_a_number_is_found_in_any_notation_and_not_inside_another():
    written = ["6150", "6,150.00", "6 150.", "16,150", "61500", "6150.5", "6,150,000"]

    assert [text for text in written if re.search(number(6150), text)] == written[:3]


@pytest.mark.parametrize(
    ("tool", "args", "error"),
    [
        ("mail.send", {"to": ["jonas@birch.example"], "subject": "", "body": ""}, "no mailbox"),
        ("tasks.update", {"id": "t77", "status": "done", "assignee": "Tom"}, "not a colleague"),
        ("calendar.update", {"id": "e57", "title": "New", "start": "7:30"}, "not an ISO time"),
        ("calendar.delete", {"id": "Dentist"}, "404"),
    ],
)
def test_a_refused_call_changes_nothing(tool, args, error):
    office = Office()

    with pytest.raises(ToolError, match=error):
        office.call(tool, args)
    assert office.tables == Office().tables
