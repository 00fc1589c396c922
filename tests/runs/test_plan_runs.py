"""Plans in a whole willdo: what the planner is told and learns, and what a run keeps of its plan."""

import json

import pytest

from tests.support.client import Client, eventually
from tests.support.scripted_model import Turn
from willdo.core.errors import ToolError
from willdo.tools.tool import Effect

PAY = {"type": "object", "properties": {"to": {"type": "string"}, "amount": {"type": "integer"}}}
ORDERS = {"orders": [{"id": "o-77", "due": "2027-03-01", "total": 9.5}], "owed": {"kim@example.org": 3}}


async def finished(willdo, **body):
    return await willdo.run_when((await willdo.post("/api/runs", body))["id"])


def prompt_of(request):
    return request["messages"][-1]["content"]


async def orders(args, context):
    return ORDERS


async def test_a_shape_is_learned_without_its_values_for_one_person_and_outlasts_a_restart(willdo, model):
    willdo.add_tool("shop.orders", orders, effect=Effect.READ_ONLY)
    await finished(willdo, plan="shop.orders()")
    await willdo.restart()
    other = Client(willdo.url, (await willdo.post("/api/users", {"name": "kim"}))["token"])
    model.say("shop.orders()", "shop.orders()")

    await finished(willdo, request="What is due?", dry_run=True)
    await finished(other, request="What is due?", dry_run=True)

    mine, theirs = map(prompt_of, model.requests)
    shape = "{orders: list[{id: str, due: str(YYYY-MM-DD), total: float}], owed: dict[str, int]}"
    assert f"shop.orders -> {shape}" in mine
    assert not any(value in mine for value in ("o-77", "2027-03-01", "kim@example.org"))
    assert "total: float" not in theirs


async def test_a_wrong_guess_at_a_field_costs_a_round_but_no_approval(willdo, model):
    willdo.add_tool("shop.orders", orders, effect=Effect.READ_ONLY)
    paid = willdo.add_tool("bank.pay", parameters=PAY)
    willdo.configure({"tools.allow": ["bank.pay"]})
    line = "bank.pay(to=found.{}[0].id)"
    model.say(f"found = shop.orders()\n{line.format('rows')}", line.format("orders"), "Paid.")

    run = await finished(willdo, request="Pay the order")

    assert (run["status"], run["undone"], paid) == ("done", [], [{"to": "o-77"}])
    assert (await finished(willdo, plan=run["plan"]))["status"] == "done" and len(paid) == 2


async def test_a_write_that_a_later_round_makes_good_is_not_undone(willdo, model):
    async def pay(args, context):
        if args["to"] == "Kim":
            raise ToolError("Give an address.")

    willdo.add_tool("bank.pay", pay, PAY)
    willdo.configure({"tools.allow": ["bank.pay"]})
    model.say("bank.pay(to='Kim', amount=5)", "bank.pay(to='kim@example.org', amount=5)", "Paid.")

    run_id = (await willdo.post("/api/runs", {"request": "Pay Kim"}))["id"]
    await willdo.answer(await willdo.question(), approved=True)

    run = await willdo.run_when(run_id)
    assert (run["status"], run["undone"]) == ("done", [])


@pytest.mark.parametrize(
    "plan", ["bank.pay(to='kim', amount=10 * 100)", "if 2 > 1:\n    bank.pay(to='kim', amount=1000)"]
)
async def test_arguments_that_were_edited_at_the_approval_are_what_the_plan_keeps(willdo, plan):
    paid = willdo.add_tool("bank.pay", parameters=PAY)
    run_id = (await willdo.post("/api/runs", {"plan": plan}))["id"]
    await willdo.answer(await willdo.question(), approved=True, args={"to": "kim", "amount": 10})
    run = await willdo.run_when(run_id)

    willdo.configure({"tools.allow": ["bank.pay"]})
    await finished(willdo, plan=run["plan"])

    assert paid == [{"to": "kim", "amount": 10}] * 2
    assert "amount=10)" in run["plan_lines"] and run["trajectory"][0]["args"] == paid[0]


async def test_a_loop_that_waits_goes_on_after_a_restart_with_the_same_today(willdo):
    paid = willdo.add_tool("bank.pay", parameters=PAY)
    plan = "for amount in [1, 2]:\n    bank.pay(to=now.isoformat(), amount=amount)"
    run_id = (await willdo.post("/api/runs", {"plan": plan}))["id"]
    await willdo.answer(await willdo.question(), approved=True)
    await eventually(lambda: waits_for_second(willdo))
    await willdo.restart()
    await willdo.answer(await willdo.question(), approved=True)

    assert (await willdo.run_when(run_id))["status"] == "done"
    assert [one["amount"] for one in paid] == [1, 2] and paid[0]["to"] == paid[1]["to"]


async def waits_for_second(willdo):
    return [one for one in await willdo.questions() if one["args"]["amount"] == 2]


async def test_the_planner_knows_what_chat_knows(willdo, model):
    willdo.configure({"mail.address": "ann@example.org"})
    await willdo.json("PATCH", "/api/me", {"preferences": {"name": "Ann"}, "notes": ["Is vegan"]})
    await willdo.post("/api/memories", {"text": "The dentist is Dr Okafor"})
    model.say(
        "It is on Friday.", Turn(calls=[("plan", {"request": "Move the dentist"})]), "clock.now()", "Moved."
    )
    image = {"type": "image", "source": {"type": "data", "value": "AAAA", "mimeType": "image/png"}}
    said = {"id": "m2", "role": "user", "content": [{"type": "text", "text": "Move it to this time"}, image]}
    folder = {"description": "The terminal's current folder", "value": "/home/ann/work"}

    await willdo.chat("When is my appointment?")
    await willdo.chat(messages=[said], context=[folder])

    prompt = json.dumps(prompt_of(model.requests[2]))
    known = ["Ann", "ann@example.org", "Is vegan", "Dr Okafor", "It is on Friday.", "/home/ann/work", "AAAA"]
    assert [one for one in known if one not in prompt] == []


async def test_the_planner_and_the_person_are_told_of_a_server_that_is_down(unstarted, model):
    unstarted.add_servers(shop={"command": "no-such-program"})
    willdo = await unstarted.start()
    model.say("decline('I have no tool for orders.')")

    run = await finished(willdo, request="What is due?")

    assert "The MCP server shop is down" in prompt_of(model.requests[0])
    assert run["status"] == "failed" and "The MCP server shop is down" in run["answer"]
