"""A schedule means the same in any wording of the request, and beside any task."""

import random
from datetime import UTC, datetime

from willdo.when import read_request

NOW = datetime(2027, 1, 13, 19, 20, tzinfo=UTC)
SCHEDULES = """
in 20 minutes | in an hour and a half | tomorrow | tomorrow at 7.30pm | tonight | this evening at 8 | at 5pm |
on Friday | on Friday at noon | Monday morning | on March 3 | on the 25th at 10am | in 3 days |
14 Sept 2028 at 4pm | every day at 8am | every morning | daily at 22:30 | every Monday | Sundays at 19:00 |
on weekdays at 9:30 | every Tue and Thu at 6pm | every other Friday | every 15 minutes | hourly |
every 3 weeks on Tuesday at 10 | every 2 hours from 9 to 5 | at 8am and 8pm every day |
on the 1st of every month | every hour on the hour | the last Friday of the month at 4pm |
on the first working day of each quarter | every year on June 12 | every day at 9pm for 5 days |
every Monday until Feb 8 | every day at 7am starting March 1 | every day except Sunday |
every Monday at 10am Pacific time | every 10 minutes, 3 times
"""
WORDINGS = """
remind me {when} to {task} | {when}, remind me to {task} | remind me to {task}, {when} | {when}: {task} |
Hey, could you please remind me {when} to {task}? Thanks! | I need to {task}. Remind me {when}. |
I'd like a reminder {when} to {task} | {when} I want you to {task} | please {task} - {when} |
I keep forgetting things, so ping me {when} to {task} | Can you {task}? Do it {when}. |
Good morning! {when}, can you nudge me to {task} | don't let me forget to {task} {when} |
{task} {when} please | Set a reminder for {when}: {task} | make sure that I {task} {when}
"""
TASKS = """
stretch | do 20 pushups | review the Friday report | read chapter 12 | pay invoice 1042 |
cancel the 30 day trial | send the weekly digest | check Monday's numbers | catch the 5:15 train | call May |
take 2 pills | buy sun cream | book the 2nd floor room | watch 60 Minutes with Sam | renew the annual pass |
check every server | list the last 7 days of sales | write my morning pages | plan the day | log my hours |
bring a second key | ask about the 2026 budget | tell Jo that the shop shuts at 6 on Sundays now |
prepare for the March 3 launch
"""


def choices(text):
    return [" ".join(choice.split()) for choice in text.split("|")]


def read(text):
    return read_request(text, now=NOW, zone="America/New_York")


def test_wording_and_task_never_change_a_schedule_and_seldom_hide_it():
    rng = random.Random(1)
    meanings = {when: read(f"remind me {when} to stretch").rule for when in choices(SCHEDULES)}
    assert all(meanings.values())
    unread = 0
    for _ in range(600):
        when = rng.choice(list(meanings))
        text = rng.choice(choices(WORDINGS)).format(when=when, task=rng.choice(choices(TASKS)))
        rule = read(text).rule
        assert rule in (None, meanings[when]), text
        unread += rule is None
    assert unread < 30
