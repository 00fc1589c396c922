import asyncio

import pytest
from mcp.server.mcpserver import Context, MCPServer
from pydantic import BaseModel

from tests.support.mcp_servers.hosted import hosting
from tests.support.real_servers import lab_server
from tests.tools.bench import Person, context, running, until
from willdo.core.calls import Answer, QuestionKind


@pytest.mark.parametrize("protocol", ["legacy", "modern"])
async def test_each_question_reaches_the_call_that_it_belongs_to(tmp_path, protocol):
    async with running(tmp_path, lab=lab_server() | {"protocol": protocol}) as bench:
        elicit, sleep = await bench.toolbox.find("lab.elicit"), await bench.toolbox.find("lab.sleep")
        silent, bystander = Person(), Person()
        unanswered = asyncio.create_task(elicit.handler({"question": "Well?"}, context(silent)))
        await until(lambda: silent.asked)
        ann = Person([Answer(text="blue")])
        result, _ = await asyncio.gather(
            elicit.handler({"question": "Colour?"}, context(ann, "ann", "paint")),
            sleep.handler({"seconds": 0.2}, context(bystander, "bob")),
        )
        assert result == {"action": "accept", "answer": "blue"}
        [(key, ask)] = ann.asked
        assert (key, ask.kind, ask.text) == ("paint", QuestionKind.ELICITATION, "Colour?")
        assert list(ask.form["properties"]) == ["answer"]
        assert (len(silent.asked), bystander.asked) == (1, [])
        unanswered.cancel()
        declined = await bench.call("lab.elicit", Person([Answer(approved=False)]), question="Colour?")
        assert declined["action"] == "decline"


class Seats(BaseModel):
    seats: int
    window: bool = False


class Consent(BaseModel):
    sure: bool


@pytest.fixture
async def booking(tmp_path):
    server = MCPServer("trains", log_level="WARNING")

    @server.tool()
    async def book(context: Context, train: str = "", confirm: bool = False) -> str:
        reply = await context.elicit(f"For {train}?", Consent if confirm else Seats)
        return reply.data.model_dump_json() if reply.action == "accept" else reply.action

    async with (
        hosting(lambda _: server.streamable_http_app()) as url,
        running(tmp_path, trains={"url": f"{url}/mcp"}) as bench,
    ):
        tool = await bench.toolbox.find("trains.book")

        async def call(person, owner="owner", **args):
            result = await tool.handler(args, context(person, owner))
            return result["result"]

        yield call


async def test_over_http_many_people_are_asked_at_once(booking):
    people = [Person([Answer(args={"seats": str(n), "window": True})]) for n in range(6)]
    results = await asyncio.gather(*(booking(one, f"p{n}", train=f"t{n}") for n, one in enumerate(people)))
    assert results == [f'{{"seats":{n},"window":true}}' for n in range(6)]
    assert [one.asked[0][1].text for one in people] == [f"For t{n}?" for n in range(6)]


async def test_words_answer_a_form_that_needs_one_field(booking):
    assert await booking(Person([Answer(text="2")])) == '{"seats":2,"window":false}'
    assert await booking(Person([Answer(text="No.")]), confirm=True) == '{"sure":false}'
