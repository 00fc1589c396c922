import json
import re

import pytest

from willdo.core.model import Reply


@pytest.mark.parametrize(
    ("lines", "reply", "sent"),
    [
        ("x = think('?', _returns=bool)\necho(x=x)", "Yes, because it is late.", True),
        ("x = think('?', _returns=int)\necho(x=x)", "7", 7),
        ("x = think('?', _returns=str)\necho(x=x)", "007", "007"),
        ("x = think('?', _returns=str | None)\necho(x=x)", "null", None),
        ("x = think('?', _returns=list[int])\necho(x=x)", 'Here:\n```json\n[1, "2"]\n```', [1, 2]),
        ("x = think('?', _returns={'n': float})\necho(x=x)", '{"n": 1.5}', {"n": 1.5}),
        ("x = think('?', _returns=['low', 'high'])\necho(x=x)", "High.", "high"),
        ("x = think('?')\necho(x=x == 'yes')", "true", True),
        ("x = think('?')\necho(x=x.lower().strip() == 'no')", "False", True),
        ("x = think('?')\necho(x=x == 'urgent')", "Urgent.", True),
        ("echo(x=1 if think('?') else 2)", "No.", 2),
        ("for n in [1]:\n    if not think('?'):\n        echo(x=n)", "no", 1),
        ("x = think('?')\necho(x=x > 3)", "10", True),
        ("x = think('?')\necho(x=[one.id for one in x])", '[{"id": 4}]', [4]),
        ("x = think('?')\necho(x=x if x else 'none')", "No parking", "No parking"),
        ("x = think('?')\nif x:\n    echo(x=f'{x}!')", "No parking", "No parking!"),
    ],
)
async def test_a_thought_has_the_type_that_is_declared_or_that_its_use_needs(bench, lines, reply, sent):
    bench.script = [reply]
    assert (await bench.run(lines)).ok
    assert bench.made == [("echo", {"x": sent})]


@pytest.mark.parametrize(
    ("when", "reply", "made"),
    [("${a}", "No.", 0), ("${a == 'yes'}", "true", 1), ("${a.n > `1`}", '{"n": "2"}', 1)],
)
async def test_the_type_is_inferred_from_references_too(bench, when, reply, made):
    bench.script = [reply]
    assert (
        await bench.run(json.dumps([{"id": "a", "task": "?"}, {"id": "b", "tool": "echo", "when": when}]))
    ).ok
    assert len(bench.made) == made


@pytest.mark.parametrize(
    ("line", "replies"),
    [
        ("mail.send(to=think('Who?'))", ["CANNOT: the mail names nobody."]),
        ("mail.send(to=think('Who?'))", [Reply(text="I will not help with that.", refused=True)]),
        ("mail.send(to=think('Who?'))", ["null", "null"]),
        ("mail.send(to=think('Who?'))", [Reply(text="Ann and", cut_short=True)]),
        ("iot.assets('M', limit=think('How many?'))", ["I could not find it.", "Still nothing."]),
        ("[mail.send(to=one) for one in think('Who?')]", ["I could not find them.", "Nobody."]),
        ("mail.send(to='ann') if think('Urgent?') else None", ["It depends.", "Hard to say."]),
    ],
)
async def test_a_model_that_gives_no_result_fails_the_step_and_nothing_is_written(bench, line, replies):
    bench.script = list(replies)
    outcome = await bench.run(line)
    assert (outcome.ok, bench.made, bench.script) == (False, [], [])


async def test_a_reply_in_the_wrong_form_is_asked_for_once_more(bench):
    bench.script = ["There are 7 of them", "7"]
    assert (await bench.run("think('How many?', _returns=int)")).answer == "7"


@pytest.mark.parametrize(
    "line", ["think('How many are late?', rows)", "think(f'How many of {rows} are late?')"]
)
async def test_rows_that_do_not_fit_are_all_read_in_parts(bench, line):
    rows = [{"id": f"row{number}!", "note": "語" * 40} for number in range(137)]
    bench.script = ["3 are late."] * 64
    assert (await bench.run(line, rows=rows)).ok
    *parts, last = map(bench.prompt, range(len(bench.requests)))
    assert len({id for part in parts for id in re.findall(r"row\d+!", part)}) >= (
        137 if ", rows" in line else 130
    )
    assert last.count("3 are late.") == len(parts) > 1


async def test_data_past_the_limit_of_parts_is_refused_before_any_is_read(bench):
    outcome = await bench.run("think('Sum up', page)", page="x" * 800_000)
    assert ("more than 64 parts" in outcome.error, bench.requests) == (True, [])


async def test_the_model_is_shown_what_each_result_of_a_fan_out_was_for(bench):
    bench.add("heat", lambda args: len(args["asset"]))
    bench.script = ["The pump."]
    await bench.run("all = [heat(asset=one) for one in ['pump', 'fan']]\nthink('Hottest?', all)")
    assert '{"arguments": {"asset": "pump"}, "result": 4}' in bench.prompt(0)
