import pytest

from willdo.core.errors import InvalidInput
from willdo.plans import Plan, check_plan, read_plan


def echo(id, **fields):
    return {"id": id, "tool": "echo", **fields}


@pytest.mark.parametrize(
    ("steps", "said"),
    [
        ([], "no steps"),
        ([echo("a"), echo("a")], "Step a: duplicate id"),
        ([echo("item")], "reserved"),
        ([echo("a/b")], "an id is"),
        ([{"id": "a"}], "neither a tool nor a task"),
        ([echo("a", after=["a"])], "Step a: it depends on itself"),
        ([echo("assets"), echo("b", args={"x": "${asets.n}"})], r"Step b: .*asets.*Did you mean assets\?"),
        ([echo("a", after=["b"]), echo("b", when="${a}")], "cycle: a -> b -> a"),
        ([{"id": "a", "tool": "iot.asets"}], r"Step a: .*Did you mean iot.assets\?"),
        ([{"id": "a", "tool": "iot.assets", "args": {"site": 1}}], "Step a: iot.assets: site"),
        ([{"id": "a", "tool": "iot.assets", "args": {"sit": "x"}}], "Did you mean site"),
        ([{"code": "iot.assets(1, 2, 3)"}], r"iot.assets\(site, limit\)"),
        ([{"code": "b = echo(x=a)\na = echo()"}], "Step b: it uses a before the line that sets it"),
        ([{"code": "for n in [1]:\n  iot.assets(sit=n)"}], "Did you mean site"),
        ([{"code": "while True:\n  iot.asets('x')"}], r"Did you mean iot.assets\?"),
        ([{"code": "mail = echo()\nmail.sned(to='ann')"}], r"Did you mean mail.send\?"),
        ([{"code": "while page:\n  page = echo()"}], "uses page before the line that sets it"),
        ([{"code": "echo(x=1, x=2)"}], "twice"),
        ([{"code": "import os\necho()"}], "line 1.*cannot be imported"),
        ([{"code": "echo(x=open('notes.txt'))"}], "no tool open"),
        ([{"code": "any(mail.send(to=one) for one in 'ab')"}], "Use a for loop with break"),
        ([{"code": "think('Why?', _returns=Reason)"}], "Reason is not a result type"),
        ([{"code": "think()"}], "needs its question"),
        ([{"code": "echo()\n" * 1_001}], "more than 1,000 steps"),
        ([echo("a", args={"x": {"$python": "mail.sned(to='ann')"}})], "no tool mail.sned"),
        ([echo("a", args={"x": "${item}"})], "no for_each"),
        ([echo("a", args={"x": "${b.}"})], "not a JMESPath"),
        ([echo("a", args={"x": "${b"})], "never closed"),
        ([echo("a", args={"x": "${@}"})], "start from a step"),
        ([echo("a"), echo("b", when="${a.n} > 0")], "when must be one reference"),
        ([echo("a", for_each="x, y")], "for_each must be"),
        ([echo("a", for_each=[0] * 1_001)], "1,000 items"),
    ],
)
async def test_a_bad_plan_is_refused_with_the_step_and_the_fix(bench, steps, said):
    with pytest.raises(InvalidInput, match=said):
        await check_plan(Plan.from_json(steps), bench.tools)


async def test_every_problem_is_listed_and_a_denied_tool_is_one(bench):
    bench.config.update({"tools.deny": ["mail.*"]})
    with pytest.raises(InvalidInput) as refusal:
        await check_plan(read_plan("a = nope()\nb = mail.send('ann')\nc = echo(x=d)"), bench.tools)
    lines = str(refusal.value).splitlines()
    assert [line[:6] for line in lines] == ["Step a", "Step b", "Step c"]
    assert "denied" in lines[1]


async def test_positional_arguments_get_their_names_and_references_pass_any_schema(bench):
    plan = await check_plan(read_plan("a = iot.assets('MAIN', firing.n)"), bench.tools, ["firing"])
    assert plan.lines() == 'a = iot.assets(site="MAIN", limit=firing.n)'


async def test_a_thousand_steps_are_checked_as_a_chain_and_as_a_cycle(bench):
    chain = [echo(f"s{n}", args={"x": f"${{s{n + 1}.x}}"}) for n in range(999)]
    assert len((await check_plan(Plan.from_json([*chain, echo("s999")]), bench.tools)).steps) == 1_000
    with pytest.raises(InvalidInput, match="cycle"):
        await check_plan(Plan.from_json([*chain, echo("s999", after=["s0"])]), bench.tools)
