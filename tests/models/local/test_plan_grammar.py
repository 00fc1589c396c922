"""The planner's grammar, read by the real llama.cpp. The 135M model plans badly, and so tries its edges."""

import json
import random
from dataclasses import replace

import pytest

from tests.models.local.test_engine import ask
from tests.plans.bench import Bench, schema
from willdo.core.model import Tier
from willdo.models.local import Engine
from willdo.models.router import Router
from willdo.plans import plan_and_answer
from willdo.plans.grammar import plan_grammar

WORDS = [
    r"and",
    r"then",
    r"Then,",
    r"3.5",
    r"it's",
    r"'a, b'",
    r'"x',
    r"C:\new",
    r"[1,",
    r"2]",
    r"#",
    r"雨",
    r"🙂",
    r"f(x)",
]


@pytest.fixture
def bench(tmp_path):
    bench = Bench(tmp_path)
    choice = {"enum": ['say "hi"', "a\\b", 1, None, True]}
    bench.add(
        "my docs.look-up", parameters=schema("from", **{"from": "string", "odd name": "string"}, how=choice)
    )
    bench.add(
        "anything", parameters={"type": "object", "properties": {"x": True}, "additionalProperties": True}
    )
    return bench


async def test_the_engine_reads_the_grammar_whatever_the_request_holds(bench, smoke_model, tmp_path):
    engine = Engine(smoke_model, log_path=tmp_path / "engine.log", window=256, threads=1)
    chance = random.Random(0)
    requests = [f"Echo, then mail {' '.join(chance.choices(WORDS, k=12))}" for _ in range(20)]
    try:
        async with engine.serving() as address:
            for request in requests:
                grammar = plan_grammar(request, await bench.tools.all())
                assert grammar, request
                reply = (await ask(address, "Hi", grammar=grammar, max_tokens=1)).json()
                assert "Step".startswith(reply["choices"][0]["message"]["content"]), json.dumps(reply)
    finally:
        await engine.stop()


async def test_a_small_model_is_held_to_the_words_of_the_request(bench, smoke_model):
    bench.config.update({"model.local": str(smoke_model), "model.window": 2048})
    router, replies = Router(bench.config), []
    model = router.model(Tier.FAST, urgent=True)

    async def first_reply_only(request, on_delta=None):
        replies.append(replies[0] if replies else await model.reply(replace(request, max_tokens=20)))
        return replies[-1]

    bench.reply = first_reply_only
    try:
        await plan_and_answer("Ah well, list the assets, then mail Ann.", bench.context, dry_run=True)
    finally:
        await router.aclose()

    assert replies[0].text.startswith("Step 1: Ah well")
