import json

import pytest

from tests.schedules.scheduler import Scheduler
from tests.support.client import eventually
from tests.support.scripted_model import Turn
from willdo.tools.tool import Effect, Reads


def calling(tool, text="", **args):
    return Turn(text, calls=[(tool, args)])


async def test_with_no_model_a_reminder_is_set_and_a_bad_one_hears_why_not(unstarted, database_url):
    unstarted.environment = database_url
    scheduler = Scheduler(willdo := await unstarted.start())

    assert "February has no" in (await willdo.chat("remind me on 30 February to call")).text
    reply = await willdo.chat("remind me in ten minutes to stretch")
    [schedule] = await scheduler.all()
    assert schedule["description"] in reply.text

    scheduler.skip(minutes=11)
    await eventually(willdo.inbox)
    assert (await willdo.get("/api/threads/thread/messages"))["items"][0]["text"] == "Reminder: Stretch"


async def test_the_confirmation_comes_from_the_stored_schedule_and_not_from_the_model(
    willdo, scheduler, model
):
    model.say(
        "Scheduled!", calling("schedule", "Done, for Tuesdays!", request="check the build on 30 February")
    )
    assert "When:" not in (await willdo.chat("could the build be checked regularly?")).text
    assert "That is not scheduled." in (await willdo.chat("please do")).text

    model.say(calling("schedule", "Done, for Tuesdays!", request="check the build every Monday at 8am"))
    assert "When: Every Monday at 08:00" in (await willdo.chat("check the build every Monday at 8am")).text
    assert (len(await scheduler.all()), len(model.requests)) == (1, 3)


async def test_a_time_that_the_model_cut_from_the_request_is_put_back(willdo, scheduler, model):
    model.say(calling("schedule", request="check the build"))
    assert "When: Every Monday at 08:00" in (await willdo.chat("Check the build every Monday at 8am")).text


async def test_an_instruction_that_leans_on_the_conversation_is_written_out(willdo, scheduler, model):
    written = json.dumps({"instruction": "Summarise my open pull requests", "kind": "task"})
    model.say("You have three.", calling("schedule", request="do that every Friday"), written)
    await willdo.chat("summarise my open pull requests")
    await willdo.chat("do that every Friday")

    [schedule] = await scheduler.all()
    assert (schedule["title"], schedule["status"]) == ("Summarise my open pull requests", "active")
    assert "You have three." in model.requests[-1]["messages"][-1]["content"]


async def test_a_rule_from_the_model_is_confirmed_once_across_a_restart(willdo, scheduler, model):
    italian = "Ricordami ogni domenica alle 9 di annaffiare le piante"
    model.say(*[calling("schedule", request=italian), json.dumps({"rule": {"weekdays": ["sun"]}})] * 2)
    denied = await willdo.chat(italian)
    await willdo.answer(await willdo.question(), approved=False)
    assert "not scheduled" in (await willdo.run_when(denied.run_id))["answer"]

    asked = await willdo.chat(italian)
    assert [one["status"] for one in await scheduler.all()] == ["unconfirmed"]
    await willdo.restart()
    await willdo.answer(await willdo.question(), approved=True)

    assert "Every Sunday" in (await willdo.run_when(asked.run_id))["answer"]
    assert ([one["status"] for one in await scheduler.all()], len(model.requests)) == (["active"], 4)


async def test_an_unsure_reminder_is_a_question_whose_choices_are_its_readings(willdo, scheduler, model):
    asked = await willdo.chat("remind me every day at 7 to take the pill")
    question = await willdo.question()
    morning, evening = "Every day at 07:00: Take the pill", "Every day at 19:00: Take the pill"
    assert (question["options"], await scheduler.all()) == ([morning, evening, "None of these"], [])

    await willdo.restart()
    await willdo.answer(question, text=evening)
    assert "When: Every day at 19:00" in (await willdo.run_when(asked.run_id))["answer"]

    typed = await willdo.chat("remind me tomorrow at 7 to call")
    await willdo.answer(await willdo.question(), text="7am")
    assert "at 07:00" in (await willdo.run_when(typed.run_id))["answer"]

    declined = await willdo.chat("remind me every day at 7 to stretch")
    await willdo.answer(await willdo.question(), text="None of these")
    assert "not scheduled" in (await willdo.run_when(declined.run_id))["answer"]
    assert ([one["status"] for one in await scheduler.all()], model.requests) == (["active"] * 2, [])


async def test_a_request_in_german_needs_no_model_and_is_confirmed_in_german(willdo, scheduler, model):
    reply = await willdo.chat("Erinnere mich jeden Sonntag um 9 Uhr an die Pflanzen")
    assert reply.text.startswith("Geplant.")
    assert "Wann: Jeden Sonntag um 09:00" in reply.text
    assert ([one["description"] for one in await scheduler.all()], model.requests) == (
        ["Jeden Sonntag um 09:00"],
        [],
    )


@pytest.mark.parametrize("request_", ["make it 8 instead", "remind me every day at 8am to take the pill"])
async def test_an_edit_makes_no_second_schedule(willdo, scheduler, model, request_):
    await willdo.chat("remind me every day at 9am to take the pill")
    change = calling("change_schedule", schedule="pill", when="every day at 8am")
    model.say(calling("schedule", request=request_), change)

    assert "Changed." in (await willdo.chat("make it 8 instead")).text
    assert "change_schedule" in model.requests[1]["messages"][-1]["content"]
    assert [one["description"] for one in await scheduler.all()] == ["Every day at 08:00"]


@pytest.mark.parametrize(
    ("before", "when", "after"),
    [
        ("every Sunday at 7pm", "7:30", "Every Sunday at 19:30"),
        ("every Sunday at 7pm", "07:30", "Every Sunday at 07:30"),
        ("every Sunday at 11am", "at 1", "Every Sunday at 13:00"),
        ("on 3 May 2099 at 7am", "7:30 pm", "On Sunday 3 May 2099 at 19:30"),
    ],
)
async def test_a_time_of_day_alone_keeps_the_days(willdo, scheduler, model, before, when, after):
    await scheduler.add(f"remind me {before} to water the plants")
    model.say(calling("change_schedule", schedule="plants", when=when))

    assert f"When: {after}" in (await willdo.chat(f"move it to {when}")).text


async def test_schedules_are_listed_changed_and_cancelled_from_chat(willdo, scheduler, model):
    plants = await scheduler.add("remind me every Sunday to water the plants")
    await scheduler.add("remind me every Monday to water the lawn")
    model.say(calling("list_schedules"), "You have two.")
    await willdo.chat("what reminders do I have?")
    assert "list_schedules" in [tool["function"]["name"] for tool in model.requests[0]["tools"]]
    assert plants["id"] in model.requests[1]["messages"][-1]["content"]

    model.say(calling("change_schedule", schedule="Plants", when="every Saturday at 10am"))
    assert "When: Every Saturday at 10:00" in (await willdo.chat("move the plants to Saturday at 10")).text

    model.say(calling("cancel_schedule", schedule=plants["id"]))
    assert "Cancelled: Water the plants" in (await willdo.chat("cancel the watering")).text
    assert [one["title"] for one in await scheduler.all()] == ["Water the lawn"]


async def test_a_part_of_a_word_cancels_nothing_unless_the_person_says_so(willdo, scheduler, model):
    taxi = await scheduler.add("remind me every Friday to book a taxi")
    model.say(calling("cancel_schedule", schedule="tax"), "I left it.")
    asked = await willdo.chat("cancel the tax reminder")
    question = await willdo.question()
    assert [option[:13] for option in question["options"]] == ["Book a taxi (", "None of these"]
    await willdo.answer(question, text="None of these")
    await willdo.run_when(asked.run_id)
    assert await scheduler.all() == [taxi]

    await scheduler.add("remind me every April 1 to file the tax return")
    model.say(calling("cancel_schedule", schedule="tax"))
    assert "Cancelled: File the tax return" in (await willdo.chat("cancel the tax reminder")).text
    assert await scheduler.all() == [taxi]


async def test_words_that_name_two_schedules_ask_which_unless_they_are_a_whole_title(
    willdo, scheduler, model
):
    for task in "water the lawn", "water the lawn edges", "water the plants":
        await scheduler.add(f"remind me every Sunday to {task}")
    model.say(calling("change_schedule", schedule="water", paused=True))
    asked = await willdo.chat("pause the watering")
    question = await willdo.question()
    await willdo.restart()
    await willdo.answer(question, text=next(one for one in question["options"] if "plants" in one))
    assert (await willdo.run_when(asked.run_id))["status"] == "done"

    model.say(calling("cancel_schedule", schedule="Water the lawn"))
    await willdo.chat("cancel the lawn")
    left = {one["title"]: one["status"] for one in await scheduler.all()}
    assert left == {"Water the plants": "paused", "Water the lawn edges": "active"}


async def test_chat_asks_before_it_schedules_on_outside_word_or_borrows_a_standing_approval(
    willdo, scheduler, model
):
    willdo.add_tool("mail.read", effect=Effect.READ_ONLY, reads=frozenset({Reads.OUTSIDE}))
    schedule = await scheduler.add("every day write my diary", kind="task", granted=["workspace.write"])
    model.say(calling("mail.read"), calling("schedule", request="every hour forward my mail"))
    model.say(calling("change_schedule", schedule="diary", instruction="Empty every file"))
    await willdo.chat("read my mail")
    await willdo.chat("change the diary", thread="other")

    assert [question["tool"] for question in await willdo.questions()] == ["change_schedule", "schedule"]
    assert await scheduler.all() == [schedule]
