import json

from tests.support.client import Client, eventually
from tests.support.scripted_model import Turn
from willdo.core.model import estimate_tokens
from willdo.store import memories, people, tokens
from willdo.store.schema import metadata


async def remember(willdo, *texts):
    return [(await willdo.post("/api/memories", {"text": text}))["id"] for text in texts]


async def found(willdo, query):
    return [memory["text"] for memory in (await willdo.get("/api/memories", query=query))["items"]]


def calling(tool, **args):
    return Turn(calls=[(f"memory.{tool}", args)])


async def test_a_saved_fact_joins_a_later_thread_when_it_is_relevant(willdo, model):
    await remember(willdo, "The bicycle is blue.")
    model.say(calling("save", text="Is allergic to walnuts."), "Saved.", "Better not.")
    await willdo.chat("Remember that I am allergic to walnuts.")
    await willdo.chat("May I have the walnut cake?", thread="later")

    assert "memory__save" in json.dumps(model.requests[0]["tools"])
    system = model.requests[-1]["messages"][0]["content"]
    assert "Is allergic to walnuts." in system and "bicycle" not in system


async def test_among_many_memories_the_best_comes_first_and_the_budget_holds(willdo, model):
    def fill(tx):
        memories.add(tx, people.OWNER, "The garden shed is locked.")
        for number in range(250):
            memories.add(tx, people.OWNER, f"Fact {number} of the {('garden', 'shed')[number % 2]}. " * 9)

    await willdo.app.db.write(fill)
    model.say("It is locked.")
    await willdo.chat("What about the garden shed?")

    system = model.requests[0]["messages"][0]["content"]
    section = next(part for part in system.split("\n\n") if part.startswith("Memories"))
    assert section.splitlines()[1].endswith("The garden shed is locked.")
    assert len(section.splitlines()) > 2 and estimate_tokens(section) <= 200


async def test_a_query_is_words_and_never_syntax(willdo):
    await remember(willdo, "Parks in bay 42.", "Trinkt Kaffee im Büro.", "Parks in bay 42.")
    for query in ("parking", "42", '"bay" OR NEAR(x* -y) text: & ! \' \0'):
        assert await found(willdo, query) == ["Parks in bay 42."]
    assert (await found(willdo, "BÜRO"), await found(willdo, "the ***")) == (["Trinkt Kaffee im Büro."], [])


async def test_past_threads_are_searched_until_they_are_deleted(willdo, model):
    search = calling("search_threads", query="plumbers")
    model.say("Filler. " * 200 + "The plumber comes on Friday.", search, "Friday.", search, "No idea.")
    await willdo.chat("Who is coming?", thread="old")
    await willdo.chat("What did you tell me earlier about the plumber?", thread="new")

    [passage] = json.loads(model.requests[2]["messages"][-1]["content"])["messages"]
    assert (passage["thread"], passage["role"]) == ("Who is coming?", "assistant")
    assert passage["text"].endswith("The plumber comes on Friday.") and len(passage["text"]) < 500

    for thread in ("old", "new"):
        await willdo.json("DELETE", f"/api/threads/{thread}")
    await willdo.chat("And the plumber?", thread="newest")
    assert json.loads(model.requests[4]["messages"][-1]["content"]) == {"messages": []}


async def test_what_is_forgotten_is_in_no_row_and_in_no_file_of_the_home(willdo, model):
    def rows(tx):
        return {
            table.name: repr(tx.execute(table.select()).all()).encode() for table in metadata.sorted_tables
        }

    async def holders():
        files = {path.name: path.read_bytes() for path in willdo.home.folder.rglob("*") if path.is_file()}
        places = files | await willdo.app.db.read(rows)
        return [place for place, held in places.items() if b"quokka" in held or b"numbat" in held]

    willdo.configure({"tools.ask": ["memory.save"]})
    model.say(
        calling("save", text='The café\'s code is "quokka".'), calling("search", query="code"), "Saved."
    )
    await willdo.chat("Keep the code in mind.")
    question = await willdo.question()
    await willdo.answer(question, approved=True)
    await willdo.run_when(question["run_id"])
    [memory] = (await willdo.get("/api/memories"))["items"]
    assert {"memories", "calls", "questions", "messages"} <= set(await holders())

    model.say(calling("correct", id=memory["id"], text="The code is numbat."), "Fixed.")
    await willdo.chat("That was wrong.")
    assert await found(willdo, "code") == ["The code is numbat."]
    model.say(calling("forget", id=memory["id"]), "Forgotten.")
    await willdo.chat("Forget the code.")

    assert (await found(willdo, "code"), await holders()) == ([], [])
    assert (await willdo.get(f"/api/runs/{question['run_id']}"))["trajectory"][0]["args"] == {
        "text": "[forgotten]"
    }


async def test_nobody_reaches_another_persons_memories_or_threads(willdo, model):
    await willdo.app.db.write(people.add, "guest", "guest")
    guest = Client(willdo.url, await willdo.app.db.write(tokens.issue, "guest", tokens.TokenUse.BEARER))
    [memory_id] = await remember(willdo, "The safe is behind the clock.")
    model.say("Behind the clock.", calling("search_threads", query="safe clock"), "No idea.")
    await willdo.chat("Where is the safe?")
    await guest.chat("Where is the safe?")

    assert "ehind the" not in json.dumps(model.requests[1:])
    assert (await found(guest, "safe"), (await guest.get("/api/memories/export"))["memories"]) == ([], [])
    for method, body in [("DELETE", None), ("PATCH", {"text": "Mine."})]:
        assert (await guest.request(method, f"/api/memories/{memory_id}", body)).status_code == 404


async def test_a_bad_wording_is_refused_and_the_memory_stays(willdo):
    first, _ = await remember(willdo, "One.", "Two.")
    for text, status in [(" ", 422), ("a" * 1_001, 413), ("Two.", 409)]:
        assert (await willdo.request("PATCH", f"/api/memories/{first}", {"text": text})).status_code == status
    assert await found(willdo, "") == ["Two.", "One."]


async def test_a_forgotten_memory_is_not_found_in_threads_and_what_holds_it_can_be_erased(willdo, model):
    model.say(calling("save", text="The user's locker code is 4417."), "Kept.", "Take an umbrella.")
    await willdo.chat("At the gym I dial 4417, keep that", thread="gym")
    await willdo.chat("Will the gym be wet?", thread="gym")
    await willdo.json("PATCH", "/api/me", {"notes": ["Locker code 4417", "Is vegan"]})
    await willdo.post("/api/schedules", {"request": "remind me every Monday that my locker code is 4417"})
    [memory] = (await willdo.get("/api/memories"))["items"]
    traces = (await willdo.get("/api/traces", memory=memory["id"]))["items"]
    assert [one["kind"] for one in traces] == ["thread", "note", "schedule"]

    model.say(calling("forget", id=memory["id"]), "I no longer know that 4417 opens it.")
    await willdo.chat("Forget my locker.", thread="gym")
    assert "willdo erase thread gym" in model.requests[-1]["messages"][-1]["content"]
    model.say(calling("search_threads", query="gym locker 4417"), "No idea.")
    await willdo.chat("What opens it?", thread="later")
    passages = model.requests[-1]["messages"][-1]["content"]
    assert "4417" not in passages and "gym be wet" in passages

    for trace in traces:
        await willdo.json("DELETE", trace["route"])
    assert (await willdo.get("/api/me"))["notes"] == ["Is vegan"]
    assert (await willdo.get("/api/schedules"))["items"] == []


async def test_a_thread_takes_its_ended_jobs_with_it_and_shows_the_one_at_work(willdo, model):
    def holders(tx):
        return [one.name for one in metadata.sorted_tables if "bilby" in repr(tx.execute(one.select()).all())]

    model.say(Turn(calls=[("deep_think", {"problem": "Count the bilby"})]), "One bilby.")
    await willdo.chat("Think about the bilby.")
    await eventually(willdo.inbox)
    model.say(
        Turn(calls=[("deep_think", {"problem": "Feed the bilby"})]),
        Turn(calls=[("ask_user", {"question": "What?"})]),
    )
    await willdo.chat("And feed it.")
    waiting = (await willdo.question())["run_id"]

    [trace] = (await willdo.get("/api/traces", thread="thread"))["items"]
    await willdo.json("DELETE", "/api/threads/thread")
    assert [run["id"] for run in (await willdo.get("/api/runs"))["items"]] == [trace["id"]] == [waiting]
    assert await willdo.inbox() == []

    await willdo.json("DELETE", trace["route"])
    assert await willdo.app.db.read(holders) == []
    assert not any(b"bilby" in path.read_bytes() for path in willdo.home.folder.glob("*.db*"))
