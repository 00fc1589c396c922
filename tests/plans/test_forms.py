import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from willdo.core.errors import InvalidInput, TooLarge
from willdo.plans import Plan, read_plan
from willdo.plans.references import Reference, join, quoted, split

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
@pytest.mark.parametrize("text", [LINES, YAML, json.dumps({"steps": STEPS}, indent=2), json.dumps(STEPS)])
def test_every_form_gives_the_same_plan(text, wrap):
    assert read_plan(wrap(text)).to_json() == {"steps": STEPS}


@pytest.mark.parametrize("wrap", WRAPPINGS)
def test_numbered_tasks_become_steps_that_the_model_completes(wrap):
    assert read_plan(wrap(TASKS)).to_json()["steps"] == [
        {"id": "S1", "tool": "iot.assets", "task": "List the assets", "expect": "A list"},
        {"id": "S2", "task": "Pick one,\nthe oldest", "after": ["S1"], "expect": "An asset"},
    ]


def test_a_plan_prints_as_call_lines():
    assert Plan.from_json(STEPS).lines() == LINES


@pytest.mark.parametrize(
    ("line", "step"),
    [
        ("x = my-docs.get-page(a=1)", {"tool": "my-docs.get-page", "args": {"a": 1}}),
        ("x = My Docs.get page(a=1)", {"tool": "My Docs.get page", "args": {"a": 1}}),
        ('x = "odd/name"()', {"tool": "odd/name", "args": {}}),
        ("x = t(from=a.class, max-n=-2)", {"tool": "t", "args": {"from": "${a.class}", "max-n": -2}}),
        (
            'x = t(a["b c"][-1], true, None)',
            {"tool": "t", "positional": ['${a."b c"[-1]}', True, None], "args": {}},
        ),
        ('x = t(a=f"Hi {a.from}!")', {"tool": "t", "args": {"a": "Hi ${a.from}!"}}),
        ('x = t(a="${secret}")', {"tool": "t", "args": {"a": "$${secret}"}}),
        ("x = t() if a.n > 0 else None", {"tool": "t", "args": {}, "when": "${a.n > `0`}"}),
        ("if a.ok:\n    x = t()", {"tool": "t", "args": {}, "when": "${a.ok}"}),
        (
            "for r in a.rs:\n  x = t(r=r.id)",
            {"tool": "t", "for_each": "${a.rs}", "args": {"r": "${item.id}"}},
        ),
        ('x = t(_task="Fill it", _after=[a])', {"tool": "t", "task": "Fill it", "after": ["a"]}),
        ('1. x = t(a="#Task1: steps:")', {"tool": "t", "args": {"a": "#Task1: steps:"}}),
        ("x = await t()\nprint(x)", {"tool": "t", "args": {}}),
    ],
)
def test_call_lines_are_read_as_people_and_models_write_them(line, step):
    assert read_plan(line).to_json()["steps"] == [{"id": "x", **step}]


def test_a_nested_call_and_a_name_set_twice_become_steps_of_their_own():
    plan = read_plan("x = outer(a=geo.inner().y)\nx = last(b=x.z)\nend(c=x)")
    assert plan.lines() == "inner = geo.inner()\nx = outer(a=inner.y)\nx_2 = last(b=x.z)\nend = end(c=x_2)"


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
        ("a = t()\nb = t(x=a.n * 2)", "line 2.*arithmetic"),
        ("a = t(x=1, x=2)", "twice"),
        (r'a = t(path="C:\Users")', "each backslash twice"),
        ("import os\na = t()", "line 1.*not a step"),
        ("a = t(x=lambda: 1)", "cannot be part"),
        ("if a.ok:\n  x = t()\nelse:\n  x = u()\nv(x)", "line 5.*which branch"),
        ("for r in a.rs:\n  x = t(r)\n  u(x)", "line 3.*same loop"),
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
        "t()\n" * 1_001,
        "#" * 1_000_001,
        '{"steps": ' + "[" * 100_000,
        "a0 = [1]\n" + "".join(f"a{n + 1} = [a{n}, a{n}]\n" for n in range(60)) + "t(x=a60)",
        "steps:\n- &a0 [1]\n" + "".join(f"- &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60)),
    ],
    ids=["steps", "bytes", "nesting", "doubling names", "doubling anchors"],
)
def test_a_plan_past_a_limit_is_refused(text):
    with pytest.raises(TooLarge):
        read_plan(text)


texts = st.text(st.sampled_from("ab $}{\"'`\\\n#é=(.😀\u2028"), max_size=8)
ids = st.sampled_from(["a", "b2", "get-it", "class", "true", "1", "größe", "len", "think", "t"])
tails = st.sampled_from(
    ["", ".x", '."y z"[0]', ".from", "[-1]", "[1:]", ".x > `0`", "[?x == '}'].y | sort(@)"]
)
references = st.builds(lambda id, tail: Reference(quoted(id) + tail), ids, tails)
templates = st.lists(texts | references, max_size=3).map(join)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | templates,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=4,
)
shared = {
    "after": st.lists(ids, max_size=2),
    "when": references.map(str),
    "for_each": references.map(str) | st.lists(values, max_size=2),
    "expect": texts,
}
tools = st.sampled_from(
    ["t", "a.b", "my-s.do-it", "My S.do it", "think", "len", "a.get", "x.import", "3d.go"]
)
arguments = st.dictionaries(texts | st.sampled_from(["x", "from", "_after"]), values, max_size=3)
steps = st.fixed_dictionaries(
    {"id": ids, "task": templates.filter(bool)}, optional=shared
) | st.fixed_dictionaries(
    {"id": ids, "tool": tools},
    optional={**shared, "args": arguments, "task": templates, "positional": st.lists(values, max_size=2)},
)


@seeded
@given(st.lists(steps, min_size=1, max_size=3, unique_by=lambda step: step["id"]))
def test_any_plan_reads_back_from_its_lines_and_its_json(written):
    plan = Plan.from_json(written)
    assert read_plan(plan.lines()) == plan
    assert read_plan(json.dumps(plan.to_json())) == plan


@seeded
@given(texts)
def test_any_text_can_be_kept_from_expanding(text):
    assert "".join(split(join([text]))) == text


@settings(seeded, max_examples=400)
@given(
    st.sampled_from([LINES, YAML, TASKS, json.dumps(STEPS)]), st.integers(0, 300), st.integers(0, 9), texts
)
def test_a_damaged_plan_is_read_or_refused_and_never_crashes(text, start, length, damage):
    try:
        plan = read_plan(text[:start] + damage + text[start + length :], "p")
    except InvalidInput as error:
        assert str(error).startswith("p")
    else:
        assert plan.steps
