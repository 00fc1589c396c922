import json

import pytest

from willdo.tools.results import excerpt, parsed, reported_error

ASSETS = {"site": "MAIN", "assets": [{"id": n, "name": f"chiller {n}"} for n in range(5_000)]}


def test_a_result_that_fits_is_shown_whole():
    assert excerpt({"a": "é"}, "c1", 100) == '{"a": "é"}'
    assert excerpt("${secret} <script>", "c1", 100) == "${secret} <script>"


def test_a_large_result_is_shown_as_its_shape_its_start_and_the_way_to_the_rest():
    shown = excerpt(ASSETS, "c1", 400)
    assert "{site: text, assets: [5000 x {id: number, name: text}]}" in shown
    assert json.dumps(ASSETS)[:100] in shown
    assert 'results.query(id="c1"' in shown


@pytest.mark.parametrize("result", [ASSETS, "x" * 800_000, {str(n) * 50: n for n in range(999)}], ids=type)
def test_an_excerpt_never_passes_its_bound(result):
    assert all(len(excerpt(result, "c1", bound)) <= bound for bound in (1, 50, 100, 120, 2_000))


@pytest.mark.parametrize(
    "result",
    [
        {"error": "no such asset"},
        {"result": {"error": "no such asset"}},
        {"result": '{"error": "no such asset"}'},
        {"error": {"code": 404, "message": "no such asset"}},
        {"error": True, "message": "no such asset", "statusCode": 404},
        {"success": False, "error": "no such asset", "assets": []},
    ],
)
def test_a_result_that_only_reports_an_error_is_a_failure(result):
    assert "no such asset" in reported_error(result)


@pytest.mark.parametrize(
    "result",
    [
        {"error": None},
        {"error": ""},
        {"error": False, "message": "fine"},
        {"error": 0.03},
        {"job": 7, "status": "failed", "error": "disk full"},
        {"ok": False, "error": "disk full", "host": "db1"},
        [{"error": "line 3"}],
        "error: none",
    ],
)
def test_data_that_merely_has_an_error_field_is_not_a_failure(result):
    assert reported_error(result) is None


def test_text_that_json_could_not_store_again_stays_text():
    assert [parsed(text) for text in ("12e4567", "NaN", "[" * 100_000, "2.5")] == [
        "12e4567",
        "NaN",
        "[" * 100_000,
        2.5,
    ]
