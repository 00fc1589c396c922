"""Call lines are Python, and give the result of running them from top to bottom."""

import asyncio
from dataclasses import replace
from types import SimpleNamespace
from zoneinfo import ZoneInfo

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.plans.bench import fail, schema
from willdo.core.calls import Waiting
from willdo.core.errors import ToolError
from willdo.plans import check_plan
from willdo.tools.tool import Effect

ROWS = [
    {"id": 1, "name": "Pump", "due": "2027-01-10", "total": 10.5, "items": ["a"], "note": "late"},
    {"id": 2, "name": "fan", "due": "2027-01-15", "total": 4, "items": []},
]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("round(sum(row.total for row in rows) * 1.2, 2)", 17.4),
        ("[row.id for row in sorted(rows, key=lambda row: row.name.lower())]", [2, 1]),
        ("any(row['total'] > 10 for row in rows)", True),
        ("sorted({row.due[:4] for row in rows})", ["2027"]),
        ("{row.name: len(row.items) for row in rows}", {"Pump": 1, "fan": 0}),
        ("[key for key, value in rows[1].items() if value == 2]", ["id"]),
        ("next(row.id for row in rows if re.match('f', row.name))", 2),
        ("f'{rows[0].total:,.2f} {rows[1].name!r}'", "10.50 'fan'"),
        ("[row.id for row in rows if row.note]", [1]),
        ("[row.id for row in rows if date.fromisoformat(row.due) < today - timedelta(days=2)]", [1]),
        ("[row.id for row in rows if row.due == today]", [2]),
        ("today + timedelta(weeks=1)", "2027-01-22"),
        ("datetime.datetime.now().strftime('%A %H:%M')", "Friday 09:00"),
        ("math.ceil(json.loads('[1.5]')[0])", 2),
        ("1 < len(rows) <= 2", True),
    ],
)
async def test_whatever_is_not_a_call_is_python(bench, expression, value):
    await bench.run(f"echo(x={expression})", rows=ROWS)
    assert bench.made == [("echo", {"x": value})]


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("now + timedelta(days=1)", "2027-03-28T10:00:00+02:00"),
        ("now + timedelta(hours=17)", "2027-03-28T04:00:00+02:00"),
        ("now.replace(month=7)", "2027-07-27T10:00:00+02:00"),
        (
            "datetime.fromisoformat('2027-03-27T15:00:00+01:00') + timedelta(weeks=1)",
            "2027-04-03T15:00:00+02:00",
        ),
        (
            "datetime(2027, 7, 1, 9, tzinfo=ZoneInfo('Europe/Berlin')).astimezone(ZoneInfo('Asia/Tokyo'))",
            "2027-07-01T16:00:00+09:00",
        ),
        ("datetime(2027, 3, 27, 9, 30) < now", True),
    ],
)
async def test_date_arithmetic_is_right_across_a_clock_change(bench, expression, value):
    day_before = bench.context.clock().replace(month=3, day=27)
    bench.context = replace(bench.context, zone=ZoneInfo("Europe/Berlin"), clock=lambda: day_before)
    await bench.run(f"echo(x={expression})")
    assert bench.made == [("echo", {"x": value})]


@pytest.mark.parametrize(
    ("expression", "said"),
    [
        ("rows[0].nam", "no field 'nam'. The fields are id, name, due"),
        ("[row for row in rows if row.state == 'open']", "no field 'state'. The fields are id, name"),
        ("[row['state'] for row in rows]", "no field 'state'. The fields are id, name"),
        ("rows[1].note", "no field 'note'"),
        ("rows[0].any()", "no any(). The fields are id, name"),
        ("rows.name", "no field 'name' in a list of 2"),
        ("[row for row in rows if row.id > 2][0]", "Perhaps nothing was found"),
        ("1 / 0", "ZeroDivisionError"),
        ("'x' * 10**10", "more than 512 MB"),
    ],
)
async def test_an_expression_that_fails_says_why_and_its_call_is_not_made(bench, expression, said):
    outcome = await bench.run(f"a = echo(x={expression})\nmail.send(to='ann')", rows=ROWS)
    assert said in outcome.error
    assert (bench.made, bench.statuses()) == ([], {"a": "failed", "send": "skipped"})


async def test_a_loop_repeats_until_a_search_is_empty_and_its_calls_can_be_read_from_the_plan(bench):
    rows = list(range(11))
    bench.add("search", lambda _: rows[:5])
    bench.add("delete", lambda args: rows.remove(args["id"]), effect=Effect.UNSAFE)
    outcome = await bench.run("while found := search():\n    [delete(id=one, hard=True) for one in found]")
    assert (outcome.ok, rows) == (True, [])
    (loop,) = outcome.plan.steps
    assert (loop.tools, "hard=True" in loop.code) == (("search", "delete"), True)
    assert await check_plan(outcome.plan, bench.tools) == outcome.plan


@pytest.mark.parametrize(
    ("body", "said", "made"),
    [("echo()", "1,000 calls", 1_000), ("mail.send(to='ann')", "same call 20 times", 20)],
)
async def test_a_loop_that_never_ends_is_stopped(bench, body, said, made):
    outcome = await bench.run(f"while True:\n    try:\n        {body}\n    except:\n        pass")
    assert (said in outcome.error, len(bench.made)) == (True, made)


async def test_the_reads_between_two_writes_run_together(bench):
    everyone = asyncio.Barrier(3)
    bench.add("slow", lambda _: everyone.wait())
    async with asyncio.timeout(15):
        outcome = await bench.run(
            "mail.send(to='a')\nx = slow() + slow()\ny = slow()\nmail.send(to=str(x + y))"
        )
    assert (outcome.ok, bench.made[-1]) == (True, ("mail.send", {"to": "3"}))


@pytest.mark.parametrize(
    "backup", ["backup()", "for n in [1]:\n    backup()", "try:\n    backup()\nexcept:\n    pass"]
)
@pytest.mark.parametrize("is_denied", [False, True])
async def test_after_a_failed_or_denied_write_no_later_write_is_made(bench, backup, is_denied):
    bench.add("backup", fail, effect=Effect.UNSAFE)
    bench.verdicts["backup"] = not is_denied
    outcome = await bench.run(f"{backup}\ndeleted = mail.send(to='ann')")
    assert (outcome.ok, bench.made_by("mail.send"), bench.statuses()["deleted"]) == (False, [], "skipped")


async def test_a_fan_out_can_go_through_a_field(bench):
    await bench.run("[echo(x=one) for one in iot.assets('M').assets if one != 'fan']")
    assert bench.made_by("echo") == [{"x": "pump"}]


async def test_a_failed_read_can_be_caught(bench):
    outcome = await bench.run(
        "try:\n    x = broken()\nexcept Exception as error:\n    x = str(error)\necho(x=x)"
    )
    assert (outcome.ok, bench.made[-1]) == (True, ("echo", {"x": "broken failed: no such asset"}))


async def test_a_call_whose_condition_is_false_gives_none_and_the_rest_goes_on(bench):
    outcome = await bench.run(
        "x = mail.send(to='ann') if 1 > 2 else None\ny = echo(x=x)\nif x:\n    broken()"
    )
    assert (outcome.ok, bench.made) == (True, [("echo", {"x": None})])
    assert [(call.tool, call.status) for call in bench.calls.values()] == [
        ("mail.send", "skipped"),
        ("echo", "done"),
        ("broken", "skipped"),
    ]


async def test_a_loop_that_waits_for_each_approval_makes_each_write_once(bench):
    plan = "left = ['a', 'b']\nwhile left:\n    note(text=left[0])\n    mail.send(to=left.pop(0))\nlen(left)"
    bench.add("note", effect=Effect.UNSAFE)
    bench.verdicts["mail.send"] = None
    with pytest.raises(Waiting):
        await bench.run(plan)
    bench.verdicts["mail.send"] = True
    assert (await bench.run(plan)).answer == "0"
    assert [next(iter(args.values())) for _, args in bench.made] == ["a", "a", "b", "b"]


@pytest.mark.parametrize(
    ("plan", "answer"),
    [
        ("a = iot.assets('M')\nf'{a.total} assets'", "2 assets"),
        ("a = iot.assets('M')\nprint('Total:', a.total)", "Total: 2"),
        ("total = 0\nfor n in range(4):\n    total += n", "6"),
        ("def double(n):\n    return echo(n=n).n * 2\ndouble(2)", "4"),
        ("if iot.assets('M').total:\n    exit('Some')\nbroken()", "Some"),
    ],
)
async def test_the_last_value_is_the_answer(bench, plan, answer):
    outcome = await bench.run(plan)
    assert (outcome.ok, outcome.answer) == (True, answer)


async def test_a_written_plan_can_ask_the_person(bench):
    plan = "name = ask('To whom?', options=['Ann', 'Bo'])\nmail.send(to=name)"
    with pytest.raises(Waiting):
        await bench.run(plan)
    bench.answers["To whom?"] = "Bo"
    assert (await bench.run(plan)).ok
    assert (bench.made, next(iter(bench.asked.values())).options) == (
        [("mail.send", {"to": "Bo"})],
        ("Ann", "Bo"),
    )


names, cells = st.sampled_from("abc"), st.integers(0, 2)
numbers = st.recursive(
    names | cells.map(str) | cells.map("store.read(cell={})".format) | st.just("len(rows)"),
    lambda inner: (
        st.builds("({} + {})".format, inner, inner)
        | st.builds("({} if {} % 2 else {})".format, inner, inner, inner)
        | st.builds("store.write(cell={}, value={})".format, cells, inner)
    ),
    max_leaves=3,
)
simple = (
    st.builds("{} = {}".format, names, numbers)
    | st.builds("{} += {}".format, names, numbers)
    | st.builds("store.write(cell={}, value={})".format, cells, numbers)
    | st.builds("rows.append({})".format, numbers)
    | st.builds("{} = sum([store.read(cell=n) for n in range(3)])".format, names)
)
statements = (
    simple
    | st.builds("if {} > 1:\n    {}".format, numbers, simple)
    | st.builds("for n in range(2):\n    {}".format, simple)
)


class Store:
    def __init__(self):
        self.cells, self.writes = [3, 5, 7], []

    def read(self, cell):
        return self.cells[cell]

    def write(self, cell, value):
        if value == 13:
            raise ToolError("unlucky")
        self.cells[cell] = value
        self.writes.append((cell, value))
        return value + 1


@settings(
    derandomize=True, deadline=None, max_examples=60, database=None, suppress_health_check=list(HealthCheck)
)
@given(st.lists(statements, min_size=3, max_size=8))
async def test_any_program_makes_the_writes_that_python_would(bench, lines):
    program = "\n".join(
        ["a, b, c, rows = 1, 2, 3, []", *lines, "store.write(cell=0, value=a + b + c + sum(rows))"]
    )
    expected, real, is_ok = Store(), Store(), True
    try:
        exec(program, {"store": SimpleNamespace(read=expected.read, write=expected.write)})
    except ToolError:
        is_ok = False

    async def slow_read(args):
        await asyncio.sleep(0.001 * args["cell"])
        return real.read(**args)

    bench.calls = {}
    bench.add("store.read", slow_read, schema(cell="integer"))
    bench.add("store.write", lambda args: real.write(**args), effect=Effect.UNSAFE)
    outcome = await bench.run(program)
    assert (outcome.ok, real.writes) == (is_ok, expected.writes)
    assert await check_plan(outcome.plan, bench.tools) == outcome.plan
