import re
from datetime import UTC, datetime, timedelta

import pytest

from tests.support.scripted_model import Turn


@pytest.fixture
async def willdo(unstarted):
    """In Kolkata, a little after 09:41 on the morning of a coming day."""
    unstarted.environment["WILLDO_TZ"] = "Asia/Kolkata"
    now = datetime.now(UTC)
    unstarted.ahead = now.replace(hour=4, minute=11, second=0) + timedelta(days=1) - now
    return await unstarted.start()


def times(request):
    return re.findall(r"It is (\d\d:\d)\d on", str(request["messages"]))


async def test_chat_knows_the_time_of_each_message_and_keeps_its_prefix(willdo, model):
    model.script = lambda body: "Fine."
    await willdo.chat("Good morning")
    willdo.ahead += timedelta(hours=3)
    await willdo.chat("What time is it?")

    first, second = model.requests
    assert (times(first), times(second)) == (["09:4"], ["09:4", "12:4"])
    assert second["messages"][:2] == first["messages"] and second["tools"] == first["tools"]
    assert "It is" not in str(await willdo.get("/api/threads/thread/messages"))


async def test_a_job_is_told_the_time_again_after_a_long_wait_and_keeps_its_prefix(willdo, model):
    model.say(Turn(calls=[("results.query", {"id": "none"})]))
    model.say(Turn(calls=[("ask_user", {"question": "Which city?"})]), "Booked.")
    job = await willdo.run_when(await willdo.start_job("Book"), "waiting")
    willdo.ahead += timedelta(hours=3)
    await willdo.answer(job["question"], text="Rome")
    await willdo.run_when(job["id"])

    assert [times(request) for request in model.requests] == [["09:4"], ["09:4"], ["09:4", "12:4"]]
    _, before, after = (request["messages"] for request in model.requests)
    assert after[: len(before)] == before


async def test_the_time_that_a_model_copies_with_the_persons_words_is_not_scheduled(willdo, model):
    def copy(body):
        return Turn(calls=[("schedule", {"request": body["messages"][-1]["content"]})])

    model.script = copy
    await willdo.chat("every day at 18:00 summarise the news")

    [schedule] = (await willdo.get("/api/schedules"))["items"]
    assert "It is" in str(model.requests[0]["messages"][-1]) and "It is" not in str(schedule)
    assert "T18:00" in schedule["fires"][0]
