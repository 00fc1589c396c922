import asyncio
import json

import pytest

from tests.plans.bench import fail, schema
from willdo.core.calls import ToolResult, Waiting
from willdo.core.events import PlanStarted, StepChanged

DATA = {"n": 0, "none": None, "name": "Ann", "rows": [{"id": 1, "tag": "x"}, {"id": 2}], "code": "${secret}"}


def with_reference(reference):
    return json.dumps([{"id": "b", "tool": "echo", "args": {"x": reference}}])


async def test_a_step_starts_the_moment_its_inputs_exist(bench):
    last_ran = asyncio.Event()
    bench.add("slow", lambda _: last_ran.wait())
    bench.add("last", lambda _: last_ran.set())
    async with asyncio.timeout(15):
        outcome = await bench.run("s = slow()\na = echo(x=1)\nb = echo(x=a.x)\nc = last(x=b.x)")
    assert outcome.ok
    assert bench.requests == []


@pytest.mark.parametrize(
    "line",
    ["a = [slow(n=n) for n in [0, 1, 2, 3] if n]", "a = [slow(n=n + m) * 1 for n in [1] for m in range(3)]"],
)
async def test_items_run_together_and_give_a_list_in_input_order(bench, line):
    everyone = asyncio.Barrier(3)

    async def backwards(args):
        await everyone.wait()
        await asyncio.sleep((3 - args["n"]) / 100)
        return args["n"]

    bench.add("slow", backwards)
    async with asyncio.timeout(15):
        outcome = await bench.run(line)
    assert outcome.results == {"a": [1, 2, 3]}
    assert [call.step for call in bench.calls.values()] == ["a"] * 3


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("a.rows[-1]", {"id": 2}),
        ("a.none", None),
        ("a.code", "${secret}"),
        ('f"${a.n} {a.code} {{x}}"', "$0 ${secret} {x}"),
        ('f"{a.n}"', "0"),
        ('"Hi " + a.name', "Hi Ann"),
        ("len(a.rows)", 2),
        ("[row.id for row in a.rows if row.id > 1]", [2]),
        ('", ".join(str(row.id) for row in a.rows)', "1, 2"),
        ("a.rows[:1][0].id", 1),
        ('a.get("absent", 5)', 5),
        ("a.n or 7", 7),
        ('"some" if a.n else ""', ""),
        ("not a.n", True),
        ('a.name in ["Ann", "`"]', True),
        ('ref("${a.rows[*].tag}")', ["x"]),
        ('ref("${a.absent || `1`}")', 1),
        ('ref("${a.rows[?absent]}")', []),
        ('ref("${a.n}") + 1', 1),
    ],
)
async def test_a_reference_gives_what_python_would(bench, written, value):
    bench.add("data", lambda _: DATA)
    assert (await bench.run(f"a = data()\nb = echo(x={written})")).results["b"] == {"x": value}


@pytest.mark.parametrize(
    ("reference", "said"),
    [
        ("${a.nam}", "keys n, none, name, rows, code"),
        ("Hi ${a.nam}", "no 'nam'"),
        ("${a.rows[2]}", "a list of 2"),
        ("${a.rows[*].idd}", "keys id, tag"),
        ("${a.rows[?tagg == 'x']}", "keys id, tag"),
        ("${a.none.x}", "in null"),
        ("${a.nam == 'Ann'}", "no 'nam'"),
        ("${a.name[*].x}", "cannot go through the text"),
        ("${a.name > `1`}", "cannot be worked out"),
        ("${length(a.nam)}", "no 'nam'"),
        ("${a" + " | [@, @]" * 60 + "}", "larger than"),
    ],
)
async def test_a_reference_that_finds_nothing_fails_and_says_what_exists(bench, reference, said):
    outcome = await bench.run(with_reference(reference), a=DATA)
    assert said in outcome.error
    assert (bench.made, bench.statuses()) == ([], {"b": "failed"})


async def test_a_failure_skips_its_dependants_only(bench):
    outcome = await bench.run("a = broken()\nb = echo(x=a)\nc = echo(x=b)\nd = echo(x=1)")
    assert bench.statuses() == {"a": "failed", "b": "skipped", "c": "skipped", "d": "done"}
    assert not outcome.ok
    assert outcome.error.splitlines()[0] == "Step a: broken failed: no such asset"
    assert '"x": 1' in outcome.answer


async def test_one_failed_item_fails_the_step_while_the_others_finish(bench):
    bench.add("picky", lambda args: args["n"] or fail(args))
    outcome = await bench.run("a = [picky(n=n) for n in [1, 0, 2]]\nb = echo(x=a)")
    assert "1 of 3 items" in outcome.error
    assert (len(bench.made), outcome.results) == (3, {})


async def test_in_json_a_false_condition_skips_what_needs_the_step_and_is_no_failure(bench):
    steps = [
        {"id": "c", "tool": "echo", "args": {"x": "${b}"}},
        {"id": "b", "tool": "echo", "when": "${a.n}"},
        {"id": "a", "tool": "echo", "args": {"n": 0}},
    ]
    assert (await bench.run(json.dumps(steps))).ok
    assert bench.statuses() == {"a": "done", "b": "skipped", "c": "skipped"}


async def test_in_json_a_write_waits_only_for_the_steps_that_it_names(bench):
    steps = [{"id": "a", "tool": "broken"}, {"id": "b", "tool": "mail.send", "args": {"to": "ann"}}]
    await bench.run(json.dumps(steps))
    assert bench.statuses() == {"a": "failed", "b": "done"}


@pytest.mark.parametrize(
    "plan", ["b = [echo(x=x) for x in a]", '[{"id": "b", "tool": "echo", "for_each": "${a}"}]']
)
@pytest.mark.parametrize(("items", "said"), [("text", "needs a list"), ([0] * 1_001, "limit is 1,000")])
async def test_a_fan_out_over_something_else_than_a_short_list_fails(bench, plan, items, said):
    assert said in (await bench.run(plan, a=items)).error


async def test_a_found_value_takes_the_type_of_its_parameter(bench):
    await bench.run("iot.assets(site=a.site, limit=a.limit)", a={"site": [1.5], "limit": "3"})
    assert bench.made_by("iot.assets") == [{"site": "[1.5]", "limit": 3}]


async def test_a_waiting_step_parks_the_plan_and_a_replay_repeats_nothing(bench):
    text = "a = think('Who?')\nc = echo(x=1)\nd = echo(x=c.x)\nb = mail.send(to=a)"
    bench.script, bench.verdicts["mail.send"] = ["ann"], None
    with pytest.raises(Waiting):
        await bench.run(text)
    assert StepChanged("b", "waiting") in bench.events
    assert len(bench.made) == 2

    bench.verdicts["mail.send"] = True
    assert (await bench.run(text)).ok
    assert bench.made[2:] == [("mail.send", {"to": "ann"})]


async def test_watchers_see_the_graph_and_each_change(bench):
    await bench.run("a = echo()\nb = echo(x=a)")
    started, *changes = bench.events
    assert isinstance(started, PlanStarted)
    assert [(step.line, step.needs) for step in started.steps] == [
        ("a = echo()", ()),
        ("b = echo(x=a)", ("a",)),
    ]
    assert changes == [StepChanged(id, status) for id in "ab" for status in ("running", "done")]


async def test_the_model_fills_arguments_and_reasons_and_a_hint_is_no_result(bench):
    bench.script = ['```json\n{"site": "MAIN", "limit": "2",}\n```', "The pump."]
    outcome = await bench.run(
        "#Task1: List them\n#Tool1: iot.assets\n"
        "#Task2: Pick one\n#Dependency2: #S1\n#ExpectedOutput2: An asset"
    )
    assert bench.made == [("iot.assets", {"site": "MAIN", "limit": 2})]
    assert '["pump", "fan"]' in bench.prompt(1)
    assert outcome.answer == "The pump."


async def test_a_step_that_needs_a_model_fails_alone_when_there_is_none(bench):
    outcome = await bench.run("a = think('Why?', _expect='Because')\nb = echo()")
    assert (outcome.results, bench.statuses()["a"]) == ({"b": {}}, "failed")


async def test_a_large_result_reaches_later_steps_whole(bench):
    bench.add("big", lambda _: "語" * 800_000)
    bench.add("count", lambda args: len(args["text"]), schema(text="string"))
    assert (await bench.run("b = count(text=big())")).results["b"] == 800_000


@pytest.mark.parametrize(
    ("plan", "sent"),
    [
        ("v = version()\nmail.send(to=v)", "3.10"),
        ("v = version()\nmail.send(to=f'v{v}')", "v3.10"),
        ("for n in [1]:\n  mail.send(to=version())", "3.10"),
        (
            '[{"id": "v", "tool": "version"}, {"id": "m", "tool": "mail.send", "args": {"to": "${v}"}}]',
            "3.10",
        ),
        (
            '[{"id": "v", "tool": "version"}, {"id": "m", "tool": "mail.send", "args": {"to": "v${v}"}}]',
            "v3.10",
        ),
        ("mail.send(to=version() + 1)", "4.1"),
    ],
)
async def test_a_text_result_reaches_a_text_parameter_as_it_was_written(bench, plan, sent):
    bench.add("version", lambda _: ToolResult(3.1, "3.10"))
    await bench.run(plan)
    assert bench.made_by("mail.send") == [{"to": sent}]


async def test_a_chain_of_a_thousand_steps_runs(bench):
    outcome = await bench.run(
        "s0 = echo(x=7)\n" + "".join(f"s{n + 1} = echo(x=s{n}.x)\n" for n in range(999))
    )
    assert outcome.results["s999"] == {"x": 7}
