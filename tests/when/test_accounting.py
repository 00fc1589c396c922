"""A schedule is right, or there is none: each test is a kind of wording that could go wrong in silence."""

import random
from datetime import datetime

import pytest

from willdo.when import Rule, describe, fires, read_request, read_rule

ZONE = "Europe/Berlin"
NOW = datetime.fromisoformat("2027-01-13T14:20+01:00")  # a Wednesday
START = "DTSTART:20270301T183000"
MONDAYS = "RRULE:FREQ=WEEKLY;BYDAY=MO"
OUTLOOK = """BEGIN:VCALENDAR
BEGIN:VTIMEZONE
TZID:Eastern Standard Time
BEGIN:STANDARD
DTSTART:16010101T020000
TZOFFSETFROM:-0400
TZOFFSETTO:-0500
RRULE:FREQ=YEARLY;BYDAY=1SU;BYMONTH=11
END:STANDARD
END:VTIMEZONE
BEGIN:VEVENT
SUMMARY:Friday's numbers
DTSTART;TZID=Eastern Standard Time:20270301T100000
DTEND;TZID=Eastern Standard Time:20270301T103000
RRULE:FREQ=WEEKLY;INTERVAL=2;BYDAY=MO;WKST=SU
END:VEVENT
END:VCALENDAR"""


def read(text, now=NOW):
    return read_request(text, now=now, zone=ZONE)


def first_fires(text, count=3, now=NOW):
    shown = read(text, now).to_json(count, now)
    assert shown["ok"], shown["reason"]
    return ", ".join(fire[5:16].replace("T", " ") for fire in shown["fires"])


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("M-F 8a standup notes", "01-14 08:00, 01-15 08:00, 01-18 08:00"),
        ("M W F 6am swim", "01-15 06:00, 01-18 06:00, 01-20 06:00"),
        ("weekly, Thursday, 3pm: send the status mail", "01-14 15:00, 01-21 15:00, 01-28 15:00"),
        ("each month's last day at 5pm close the books", "01-31 17:00, 02-28 17:00, 03-31 17:00"),
        ("whenever it's Friday at 4pm remind me to log hours", "01-15 16:00, 01-22 16:00, 01-29 16:00"),
        ("7 days a week at 6am feed the hens", "01-14 06:00, 01-15 06:00, 01-16 06:00"),
        ("keep reminding me at 9pm to take the pill", "01-13 21:00, 01-14 21:00, 01-15 21:00"),
        ("every day at 6:00, 9:00 and 13:00 check the kiln", "01-14 06:00, 01-14 09:00, 01-14 13:00"),
        ("remind me at 6;30pm to feed the fish", "01-13 18:30"),
        ("renew the permit on 13.02. at 9am", "02-13 09:00"),
        ("renew the permit 2027.02.13 at 9am", "02-13 09:00"),
        ("Thu 21 at 3pm call the vet", "01-21 15:00"),
        ("11. july at 10am book the ferry", "07-11 10:00"),
        ("remind me on Sunday to set up a backup every night", "01-17 09:00"),
        ("weekends at 9am run", "01-16 09:00, 01-17 09:00, 01-23 09:00"),
        ("in 1 second", "01-13 14:20"),
        ("the first working day after the 15th of each month", "01-18 09:00, 02-16 09:00, 03-16 09:00"),
        ("in 1.5 days turn the cheese", "01-15 02:20"),
        ("in 1 1/2 hours turn the cheese", "01-13 15:50"),
        ("in an hour and a quarter baste", "01-13 15:35"),
        ("0 0 12 * * ?", "01-14 12:00, 01-15 12:00, 01-16 12:00"),
        ("0 30 8 ? * MON", "01-18 08:30, 01-25 08:30, 02-01 08:30"),
        ("0 15 10 ? * 6L", "01-29 10:15, 02-26 10:15, 03-26 10:15"),
        (f"{START}\nDTEND:20270301T193000\n{MONDAYS}", "03-01 18:30, 03-08 18:30, 03-15 18:30"),
        (f"{START}\nEXDATE:20270308T183000\n{MONDAYS}", "03-01 18:30, 03-15 18:30, 03-22 18:30"),
        (
            f"{START}\nRRULE:FREQ=WEEKLY;COUNT=2\nRDATE:20270304T183000",
            "03-01 18:30, 03-04 18:30, 03-08 18:30",
        ),
        (
            f"DTSTART;TZID=W. Europe Standard Time:20270301T183000\n{MONDAYS}",
            "03-01 18:30, 03-08 18:30, 03-15 18:30",
        ),
        (OUTLOOK, "03-01 16:00, 03-15 15:00, 03-29 16:00"),
    ],
    ids=lambda value: value[:40],
)
def test_a_wording_fires_when_it_says(text, expected):
    assert first_fires(text) == expected


def test_a_short_year_is_read():
    assert read("renew the permit on Feb 15 '28").description == "On Tuesday 15 February 2028 at 09:00"


@pytest.mark.parametrize(
    ("text", "leftover"),
    [
        ("every day at 8am list the invoices payable until Friday", "until Friday"),
        ("remind me tomorrow about the wedding at 2pm", "at 2pm"),
        ("renew the permit 20270213 at 9am", "20270213"),
        ("renew the permit in Q2 at 9am", "Q2"),
        ("at 9am renew the permit 13.2", "13.2"),
        ("call mum 15 Okt at 9am", "15 Okt"),
        ("call mum on Diwali at 9am", "Diwali"),
        ("buy a TV on Black Friday at 9am", "Black Friday"),
        ("take the pill at 9pm all week", "all week"),
        ("take the pill at 9pm 7/7", "7/7"),
        ("plan the week evert Monday at 9", "evert"),
        ("my Friday routine: at 5pm back up the laptop", "Friday"),
        ("remind me at 8pm to take my meds, and keep doing that each night", "each night"),
        ("remind me every day at 8 to run, Sundays off", "Sundays"),
        ("Mum's birthday is 4 June, remind me every year", "4 June"),
        ("every day at 8 10 pushups", "10 pushups"),
        ("erinnere mich übernächsten Freitag um 9 an die Post", "übernächsten"),
    ],
)
def test_words_that_are_not_accounted_for_are_named(text, leftover):
    reading = read(text)
    assert reading.unsure
    assert leftover in reading.reason


def test_no_choices_are_offered_that_all_leave_the_doubtful_words_out():
    assert read("erinnere mich übernächsten Mittwoch um 18 Uhr an die Post").choices == ()


def test_each_choice_has_its_own_rule_and_task():
    choices = read("every day at 8am list the invoices payable until Friday").choices
    assert [(one.description, one.instruction) for one in choices] == [
        ("Every day at 08:00", "List the invoices payable until Friday"),
        ("Every day at 08:00, until Friday 15 January 2027", "List the invoices payable"),
    ]


@pytest.mark.parametrize(
    ("text", "instruction"),
    [
        ("remind me to check Monday's numbers, every 10 minutes", "Check Monday's numbers"),
        ("remind me to say good night at 10pm", "Say good night"),
        ("remind me to put the oven on tomorrow at 5", "Put the oven on"),
        ("remind me to study for the SAT at 6pm", "Study for the SAT"),
        ("remind me to do PT at 5pm", "Do PT"),
        ("make dinner at 6pm", "Make dinner"),
        ("remind me 15 minutes before my 3pm call", "My 3pm call"),
        (OUTLOOK, "Friday's numbers"),
    ],
    ids=lambda value: value[:40],
)
def test_the_schedule_takes_no_word_of_the_task(text, instruction):
    reading = read(text)
    assert (reading.ok, reading.instruction) == (True, instruction)


@pytest.mark.parametrize(
    "text",
    [
        "make it 8 instead",
        "actually 9 tomorrow",
        "sorry I meant tomorrow at 8",
        "can you move it to 6pm",
        "snooze 10 min",
        "remind me at 8pm to call mum instead",
        "mach lieber 8 Uhr",
        "改成8点",
    ],
)
def test_an_edit_is_no_new_request(text):
    assert read(text).refused


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("every month to pay the rent", "02-28 09:00, 03-31 09:00, 04-30 09:00"),
        ("on the 30th of every month pay the rent", "02-28 09:00, 03-30 09:00, 04-30 09:00"),
        ("0 9 31 * *", "03-31 09:00, 05-31 09:00, 07-31 09:00"),
        ("FREQ=MONTHLY;BYMONTHDAY=31", "03-31 09:00, 05-31 09:00, 07-31 09:00"),
    ],
)
def test_only_in_words_is_a_missing_day_the_months_last(text, expected):
    assert first_fires(text, now=datetime.fromisoformat("2027-01-31T12:00+01:00")) == expected


def test_a_rule_that_skips_months_keeps_its_times_and_names_them():
    stored = Rule.from_json({"zone": ZONE, "every": 1, "unit": "month", "days": [31], "times": ["09:00"]})
    notations = [
        read_rule(fields, now=NOW, zone=ZONE)
        for fields in ({"cron": "0 9 31 * *"}, {"rrule": "FREQ=MONTHLY;BYMONTHDAY=31"})
    ]
    for rule in (stored, *notations):
        assert [fire.month for fire in fires(rule, NOW, 3)] == [1, 3, 5]
        assert "which skips February, April, June, September and November" in describe(rule)


@pytest.mark.parametrize(
    ("text", "description"),
    [
        ("Erinnere mich übermorgen um halb neun an das Paket", "Am Freitag, 15. Januar 2027 um 08:30"),
        ("in einer halben Stunde den Ofen ausmachen", "Am Mittwoch, 13. Januar 2027 um 14:50"),
        ("werktags um 6:45 wecken", "Montags bis freitags um 06:45"),
        ("am 15. jedes Monats um 10 Uhr Rechnung schreiben", "Jeden Monat am 15. um 10:00"),
        ("rappelle-moi le 3 mars à 14h de déclarer les impôts", "Le mercredi 3 mars 2027 à 14:00"),
        ("tous les soirs à 22h fermer la porte", "Tous les jours à 22:00"),
        ("le lundi à 9h sortir les poubelles", "Chaque lundi à 09:00"),
        ("recuérdame en 20 minutos sacar la ropa", "El miércoles, 13 de enero de 2027 a las 14:40"),
        ("los martes y jueves a las 6 de la tarde gimnasio", "Cada martes y jueves a las 18:00"),
        ("el día 1 de cada mes pagar el alquiler", "Cada mes, el día 1 a las 09:00"),
        ("明天早上8点提醒我开会", "2027年1月14日星期四 08:00"),
        ("工作日早上7点半叫我起床", "每周一至周五 07:30"),
        ("每个月15号提醒我还信用卡", "每月15日 09:00"),
    ],
)
def test_everyday_forms_of_other_languages_are_read_and_described_in_them(text, description):
    assert read(text).description == description


def test_as_many_times_come_out_as_went_in():
    rng = random.Random(1)
    for _ in range(200):
        hours = sorted({rng.randrange(13, 24), *rng.sample(range(24), rng.randrange(1, 8))})
        times = [(hour, rng.choice([0, 15, 30])) for hour in hours]
        written = [f"{hour}:{minute:02}" for hour, minute in times]
        text = (
            f"every day at {', '.join(written[:-1])} and {written[-1]}"
            if written[1:]
            else f"daily {written[0]}"
        )
        rule = read(f"{text} to take a pill").rule
        assert [(clock.hour, clock.minute) for clock in rule.times] == times, text


def test_the_tasks_nouns_never_change_the_fire_times():
    nouns = ["wedding", "funeral", "meeting", "dentist", "party", "flight", "bed", "dinner", "pill", "zebra"]
    tasks = [
        "about the {}",
        "about the {} at 2pm",
        "to call about the {} on Friday",
        "to book a {} for 8",
        "to plan my {} every week",
    ]
    for when in ("tomorrow", "at 6", "at 9", "on Monday at 11", "every day", "in 2 hours"):
        for task in tasks:
            for wording in ("remind me {when} {task}", "remind me {task} {when}"):
                text = wording.format(when=when, task=task)
                assert len({read(text.format(noun)).rule for noun in nouns}) == 1, text


def test_paths_addresses_file_names_and_quotations_come_out_letter_for_letter():
    rng = random.Random(2)
    pieces = [
        "daily",
        "Monday",
        "every",
        "tomorrow",
        "3pm",
        "2027-02-13",
        "may",
        "weekly",
        "15",
        "noon",
        "utc",
    ]
    forms = [
        "/srv/{}/{}",
        "~/{}/{}/",
        "./{}-{}",
        "C:\\{}\\{}",
        "https://example.com/{}?at={}",
        "{}.{}@example.com",
    ]
    forms += ["{}-{}.sh", "{}_{}.txt", "logs/{}/{}", '"{} at {}"', "'{} {}'", "`{} {}`", "“{} {}”"]
    wordings = ["every day at 3am open {}", "open {} every day at 3am", "remind me daily at 3am to open {}."]
    for _ in range(400):
        thing = rng.choice(forms).format(*rng.sample(pieces, 2))
        reading = read(rng.choice(wordings).format(thing))
        assert (reading.description, reading.instruction) == ("Every day at 03:00", f"Open {thing}")
