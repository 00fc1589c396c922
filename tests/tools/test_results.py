import json

import pytest

from willdo.tools.results import excerpt, json_or_text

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


def test_text_that_json_could_not_store_again_stays_text():
    assert [json_or_text(text) for text in ("12e4567", "NaN", "[" * 100_000, "2.5")] == [
        "12e4567",
        "NaN",
        "[" * 100_000,
        2.5,
    ]
