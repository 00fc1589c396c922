import json

import pytest

from willdo.core.errors import InvalidInput
from willdo.evaluation.nestful import Score, load_cases, score
from willdo.plans import check_plan, read_plan

NUMBER = {"n": {"type": "number", "required": True}}


@pytest.fixture
def case(tmp_path):
    names = ("half", "send_n", "other")
    spec = [
        {"name": n, "description": "", "query_parameters": NUMBER, "output_parameters": NUMBER} for n in names
    ]
    calls = [
        {"name": "half", "arguments": {"n": 8}, "label": "var1"},
        {"name": "half", "arguments": {"n": 6}, "label": "var2"},
        {"name": "send_n", "arguments": {"n": "$var2.n$"}, "label": "var3"},
        {"name": "var_result", "arguments": {"sent": "$var3$"}},
    ]
    (tmp_path / "mine-spec.json").write_text(json.dumps(spec))
    (tmp_path / "mine-data.json").write_text(json.dumps([{"input": "Halve and send", "output": calls}]))
    return load_cases(tmp_path)[0]


async def test_a_gold_graph_is_a_plan_over_the_tools_that_are_shown(case):
    assert await check_plan(case.gold, case.shown(0)) == case.gold
    assert [len(case.shown(others).tools) for others in (0, 3)] == [2, 3]


@pytest.mark.parametrize(
    ("lines", "expected"),
    [
        ("b = half(n=6.0)\nsend_n(n=b.n)\nhalf(n=8)", Score(True, True, True)),
        ("a = half(n=8)\nhalf(n=6)\nsend_n(n=a.n)", Score(True, True, False)),
        ("half(n=8)\nb = half(n=6)\nsend_n(n=3, _after=[b])", Score(True, False, False)),
        ("b = half(n=6)\nsend_n(n=b.n)", Score()),
    ],
)
def test_a_plan_is_scored_whatever_its_ids_and_order(case, lines, expected):
    assert score(read_plan(lines), case.gold) == expected


def test_a_folder_without_the_files_is_refused(tmp_path):
    with pytest.raises(InvalidInput, match=r"data\.json"):
        load_cases(tmp_path)
