import json

import pytest

from willdo.core.errors import InvalidInput
from willdo.core.messages import ToolCall
from willdo.evaluation import bfcl
from willdo.evaluation.datasets import load_cases
from willdo.evaluation.results import ResultFile, ScoredResult

ITEM = {
    "id": "parallel_0",
    "question": [[{"role": "user", "content": "Play two songs."}]],
    "function": [{"name": "play", "description": "Play.", "parameters": {"type": "dict", "properties": {}}}],
}
GOLD = [
    {"play": {"song": ["Blue Moon", "Red Sun"], "minutes": [1, ""]}},
    {"play": {"song": ["Blue Moon"], "with": [{"loud": [True]}, ""]}},
]


def result(case_id, model="small"):
    counts = dict.fromkeys(("model_calls", "input_tokens", "output_tokens", "seconds"), 1)
    return ScoredResult(
        id=case_id, group="g", model=model, tools=True, edges=None, arguments=True, replies=(), **counts
    )


@pytest.mark.parametrize(
    ("calls", "tools", "arguments"),
    [
        ([{"song": "blue-moon"}, {"song": "RED SUN", "minutes": 1.0}], True, True),
        ([{"song": "Blue Moon", "with": {"loud": True}}, {"song": "Blue Moon"}], True, True),
        ([{"song": "Red Sun"}, {"song": "Red Sun"}], True, False),
        ([{"song": "Red Sun", "minutes": True}, {"song": "Blue Moon"}], True, False),
        ([{"song": "Red Sun", "extra": 1}, {"song": "Blue Moon"}], True, False),
        ([{}, {"song": "Blue Moon"}], True, False),
        ([{"song": "Blue Moon"}], False, False),
    ],
)
def test_bfcl_calls_match_in_any_order_and_each_only_once(calls, tools, arguments):
    score = bfcl.score([ToolCall(id="", name="play", args=args) for args in calls], GOLD)

    assert (score.tools, score.arguments) == (tools, arguments)


def test_a_bfcl_file_is_read_as_it_is_saved_and_needs_its_answers(tmp_path):
    file = tmp_path / "BFCL_v4_parallel.json"
    file.write_bytes(f"\ufeff{json.dumps(ITEM)}\r\n\r\n".encode())
    with pytest.raises(InvalidInput, match="possible_answer"):
        load_cases([file])

    (tmp_path / "possible_answer").mkdir()
    (tmp_path / "possible_answer" / file.name).write_text(
        json.dumps({"id": ITEM["id"], "ground_truth": GOLD})
    )

    assert [(case.id, case.group) for case in load_cases([tmp_path, file])] == [("parallel_0", "parallel")]


def test_a_larger_sample_holds_a_smaller_one_and_an_unknown_group_is_refused():
    small, large = ({case.id for case in load_cases([], sample=size)} for size in (5, 12))

    assert len(small) == 5 and small < large
    with pytest.raises(InvalidInput, match="no-tool, note, schedule"):
        load_cases([], only=["notes"])


def test_results_survive_a_cut_line_and_belong_to_one_model(tmp_path):
    file = tmp_path / "results.jsonl"
    file.write_text(result("a").model_dump_json() + "\n" + result("b").model_dump_json()[:40])

    ResultFile(file, "small", ScoredResult).add(result("c"))

    assert list(ResultFile(file, "small", ScoredResult).kept) == ["a", "c"]
    with pytest.raises(InvalidInput, match="results of small"):
        ResultFile(file, "large", ScoredResult)


def test_a_file_that_holds_something_else_is_left_as_it_is(tmp_path):
    (file := tmp_path / "diary.txt").write_text("Dear diary")

    with pytest.raises(InvalidInput, match="not a file of results"):
        ResultFile(file, "small", ScoredResult)
    assert file.read_text() == "Dear diary"
