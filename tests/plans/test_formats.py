import json
from contextlib import suppress

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from willdo.core.errors import InvalidInput, TooLarge
from willdo.plans import Plan, check_plan, plan_lines, read_plan
from willdo.plans.plan import as_literal
from willdo.plans.references import escape, split

STEPS = [
    {"id": "assets", "tool": "iot.assets", "args": {"site_name": "MAIN"}},
    {"id": "sensors", "tool": "iot.sensors", "for_each": "${assets.assets}", "args": {"asset_id": "${item}"}},
    {"id": "advice", "task": "Which needs attention?", "after": ["sensors"]},
]
LINES = """assets = iot.assets(site_name="MAIN")
sensors = [iot.sensors(asset_id=item) for item in assets.assets]
advice = think("Which needs attention?", sensors)"""
YAML = """steps:
  - id: assets
    tool: iot.assets
    args: {site_name: MAIN}
  - id: sensors
    tool: iot.sensors
    for_each: ${assets.assets}
    args:
      asset_id: ${item}
  - id: advice
    task: Which needs attention?
    after: sensors"""
TASKS = """#Task1: List the assets
#Server1: iot
#Tool1: assets(site_name: string)
#Dependency1: None
#ExpectedOutput1: A list

#Task2: Pick one,
the oldest
#Server2: none
#Tool2: none
#Dependency2: #S1
#ExpectedOutput2: An asset"""
WRAPPINGS = [
    lambda text: text,
    lambda text: "\ufeff" + text.replace("\n", "\r\n") + "\r\n\r\n",
    lambda text: f"Here's the plan:\n\n```\n{text}\n```\nIt calls `iot.assets()` first.",
    lambda text: f"Here is the plan:\n{text}\n",
    lambda text: f"```python\n{text}",
]
seeded = settings(derandomize=True, deadline=None, max_examples=100, database=None)


@pytest.mark.parametrize("wrap", WRAPPINGS)
@pytest.mark.parametrize("text", [YAML, json.dumps({"steps": STEPS}, indent=2), json.dumps(STEPS)])
def test_every_form_gives_the_same_plan(text, wrap):
    assert read_plan(wrap(text)).to_json() == {"steps": STEPS}


@pytest.mark.parametrize("wrap", WRAPPINGS)
def test_numbered_tasks_become_steps_that_the_model_completes(wrap):
    assert read_plan(wrap(TASKS)).to_json()["steps"] == [
        {"id": "S1", "tool": "iot.assets", "task": "List the assets", "expect": "A list"},
        {"id": "S2", "task": "Pick one,\nthe oldest", "after": ["S1"], "expect": "An asset"},
    ]


@pytest.mark.parametrize("wrap", WRAPPINGS)
async def test_call_lines_become_steps_and_print_as_they_were_written(bench, wrap):
    bench.add("iot.assets")
    bench.add("iot.sensors")
    plan = await check_plan(read_plan(wrap(LINES)), bench.tools)
    assert [(step.id, step.tool) for step in plan.steps] == [(one["id"], one.get("tool")) for one in STEPS]
    assert plan_lines(plan) == LINES


def test_a_graph_prints_as_call_lines_in_an_order_that_works():
    assert plan_lines(Plan.from_json(STEPS[::-1])).splitlines() == [
        'assets = iot.assets(site_name="MAIN")',
        'sensors = [iot.sensors(asset_id=ref("${item}")) for item in ref("${assets.assets}")]',
        'advice = think("Which needs attention?", sensors)',
    ]


@pytest.mark.parametrize(
    ("line", "tool", "args"),
    [
        ("x = my-docs.get-page(a=1)", "my-docs.get-page", {"a": 1}),
        ("x = My Docs.get page(a=1)", "My Docs.get page", {"a": 1}),
        ('x = "odd/name"()', "odd/name", {}),
        ("x = t(from=a.class, max-n=-2)", "t", {"from": "first", "max-n": -2}),
        ('x = t(n=a["b c"][-1], yes=true, no=None)', "t", {"n": 2, "yes": True, "no": None}),
        ('x = t(a=f"Hi {a.class}!")', "t", {"a": "Hi first!"}),
        ('x = t(a="${secret}")', "t", {"a": "${secret}"}),
        ('x = t(a={"$python": "a"})', "t", {"a": {"$python": "a"}}),
        ('1. x = t(a="#Task1: steps:")', "t", {"a": "#Task1: steps:"}),
        ("x = await t()\nprint(x)", "t", {}),
        ("Step 1: Count them (all)\nn = 5\nx = t(n=n-len(a))\nDone.", "t", {"n": 3}),
        ("tasks = tasks.list()\nrows = [1]\nrows.sort(reverse=True)", "tasks.list", {}),
        ("from datetime import date\nimport json\ndate = time.now()", "time.now", {}),
    ],
)
async def test_call_lines_are_read_as_people_and_models_write_them(bench, line, tool, args):
    bench.add(tool)
    assert (await bench.run(line, a={"class": "first", "b c": [1, 2]})).ok
    assert bench.made == [(tool, args)]


async def test_a_nested_call_and_a_name_set_twice_become_steps_of_their_own(bench):
    plan = await check_plan(
        read_plan("x = echo(a=iot.assets('M').total)\nx = echo(b=x.a)\necho(c=x)"), bench.tools
    )
    assert [step.id for step in plan.steps] == ["assets", "x", "x_2", "echo_2"]
    assert (
        plan.lines()
        == 'assets = iot.assets(site="M")\nx = echo(a=assets.total)\nx = echo(b=x.a)\necho_2 = echo(c=x)'
    )


def test_yaml_that_is_indented_with_tabs_is_told_so():
    with pytest.raises(InvalidInput, match=r"line 2.*plain spaces"):
        read_plan("steps:\n\t- id: a\n\t  tool: t")


def test_yaml_keeps_times_dates_and_codes_as_text():
    plan = read_plan("- id: a\n  tool: t\n  args: {at: 10:30, on: 2027-01-01, land: NO, pin: 007, n: 7}")
    assert plan.steps[0].args == {"at": "10:30", "on": "2027-01-01", "land": "NO", "pin": "007", "n": 7}


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("I cannot help with that.", "has no steps"),
        ('{"steps": []}', "has no steps"),
        ('{"steps": [\n{"id": "a",}]}', "line 2, column 12"),
        ('[{"id": "a", "tool": "t", "tool": "u"}]', "given twice"),
        ('[{"id": "a", "tool": "t", "arg": {}}]', r"Step 1 \(a\).*Did you mean args"),
        ('[{"tool": "t"}]', "Step 1 has no id"),
        ('[{"id": "a", "tool": "t", "args": {"n": NaN}}]', "NaN"),
        ("steps:\n  - id: a\n   tool: t", "line 3"),
        ("steps:\n  - id: a\n    id: b", "line 3.*given twice"),
        ("steps: !!python/object/apply:os.getcwd []", "line 1"),
        ("a = t()\nb = t(x=1\nc = t()", "line 2"),
        (r'a = t(path="C:\Users")', "each backslash twice"),
        ("#Task1: a\n#Task1: b", "line 2.*twice"),
        ("#Task1: a\n#Dependency1: the first", "Write None"),
    ],
)
def test_a_bad_plan_is_refused_with_its_file_place_and_cause(text, said):
    with pytest.raises(InvalidInput, match=f"^mine.plan.*{said}"):
        read_plan(text, source="mine.plan")


@pytest.mark.parametrize(
    "text",
    [
        "#" * 1_000_001,
        '{"steps": ' + "[" * 100_000,
        "steps:\n- &a0 [1]\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
    ],
    ids=["bytes", "nesting", "doubling anchors"],
)
def test_a_plan_past_a_limit_is_refused(text):
    with pytest.raises(TooLarge):
        read_plan(text)


texts = st.text(st.sampled_from("ab $}{\"'`\\\n#é=(.😀\u2028"), max_size=8)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | texts,
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(texts | st.just("$python"), inner, max_size=2)
    ),
    max_leaves=4,
)
tools = st.sampled_from(
    ["t", "a.b", "my-s.do-it", "My S.do it", "think", "len", "a.get", "x.import", "3d.go"]
)
arguments = st.dictionaries(texts | st.sampled_from(["x", "from", "_after"]), values, max_size=3)


@settings(seeded, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.sampled_from(["a", "get-it", "class", "1", "größe", "len"]), tools, arguments)
async def test_any_call_is_the_same_call_from_its_json_and_from_its_line(bench, id, tool, args):
    bench.add(tool)
    written = Plan.from_json(
        [{"id": id, "tool": tool, "args": {name: as_literal(one) for name, one in args.items()}}]
    )
    for text in (json.dumps(written.to_json()), written.lines()):
        bench.made, bench.calls = [], {}
        outcome = await bench.run(text)
        assert (bench.made, outcome.plan.steps[0].id) == ([(tool, args)], id)


@seeded
@given(texts)
def test_any_text_can_be_kept_from_expanding(text):
    assert "".join(split(escape(text))) == text


@settings(seeded, max_examples=400, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.sampled_from([LINES, YAML, TASKS, json.dumps(STEPS)]), st.integers(0, 300), st.integers(0, 9), texts
)
async def test_a_damaged_plan_is_read_or_refused_and_never_crashes(bench, text, start, length, damage):
    bench.add("iot.assets")
    bench.add("iot.sensors")
    with suppress(InvalidInput):
        plan = await check_plan(read_plan(text[:start] + damage + text[start + length :]), bench.tools)
        assert await check_plan(plan, bench.tools) == plan
