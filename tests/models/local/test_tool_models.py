"""SmolLM3 and Granite on the real engine, as tiny models with made-up weights."""

import json
from datetime import UTC, datetime

import gguf
import httpx2
import numpy as np
import pytest
from gguf.vocab import bytes_to_unicode

from tests.models.local import tiny_llama
from tests.models.local.fake_hub import REPOSITORY
from willdo.agent.prompt import system_message
from willdo.models.local import LocalEngine, fetch_model

WIDTH = 256
CALL = '{"name": "weather", "arguments": {"city": "Bonn"}}'
WRITTEN = {"smollm3": f"<tool_call>\n{CALL}\n</tool_call>", "granite": f"<|tool_call|>[{CALL}]"}
PARAMETERS = {"type": "object", "properties": {"city": {"type": "string"}}}
TOOLS = [{"type": "function", "function": {"name": "weather", "description": "", "parameters": PARAMETERS}}]
SYSTEM = system_message("Be brief.", datetime(2027, 1, 15, tzinfo=UTC), ["Current notes: /think"])
ASKED = [{"role": "system", "content": SYSTEM}, {"role": "user", "content": "Is it wet?"}]


def files(architecture):
    """A model that writes one call after the last character of its prompt, and then ends.

    Its layers add nothing, so each token follows from the one before. The call is two tokens.
    """
    start, rest = WRITTEN[architecture].split(">", 1)
    added = ["<|end|>", f"{start}>", rest]
    words = [*added, *bytes_to_unicode().values(), "ab"]
    embeddings = np.zeros((len(words), WIDTH), np.float32)
    output = np.zeros_like(embeddings)
    embeddings[[1, 2], [1, 2]] = embeddings[3:, 0] = 1
    output[[1, 2, 0], [0, 1, 2]] = 10
    weights = {
        name: np.zeros((WIDTH, WIDTH), np.float32) if len(shape) == 2 else np.ones(WIDTH, np.float32)
        for name, shape in tiny_llama.SHAPES.items()
    } | {"model.embed_tokens.weight": embeddings, "lm_head.weight": output}
    tokenizer = {
        "pre_tokenizer": {"type": "ByteLevel"},
        "added_tokens": [
            {"id": number, "content": word, "special": word.startswith("<|")}
            for number, word in enumerate(added)
        ],
        "model": {"type": "BPE", "vocab": {word: n for n, word in enumerate(words)}, "merges": ["a b"]},
    }
    sizes = {"hidden_size": WIDTH, "intermediate_size": WIDTH, "num_key_value_heads": tiny_llama.HEADS}
    return tiny_llama.files(
        model_type=architecture, vocab_size=len(words), max_position_embeddings=2048, **sizes
    ) | {
        "tokenizer.json": json.dumps(tokenizer).encode(),
        "tokenizer_config.json": json.dumps({"eos_token": added[0], "chat_template": added[1]}).encode(),
        "model.safetensors": tiny_llama.safetensors(weights),
    }


@pytest.mark.parametrize(("bits", "kind"), [(4, "Q4_K"), (8, "Q8_0")])
@pytest.mark.parametrize("architecture", WRITTEN)
async def test_a_call_is_read_and_the_next_request_goes_on_from_it(hub, tmp_path, architecture, bits, kind):
    hub.files = files(architecture)
    path = await fetch_model(f"{REPOSITORY}:{bits}bit", tmp_path, hub_url=hub.url)
    kinds = {tensor.name: tensor.tensor_type.name for tensor in gguf.GGUFReader(path).tensors}
    assert (kinds["blk.0.ffn_up.weight"], kinds["output.weight"]) == (kind, "Q8_0")
    engine = LocalEngine(path, log_path=tmp_path / "engine.log", window=2048, threads=1)
    try:
        async with engine.serving() as address, httpx2.AsyncClient(timeout=60, trust_env=False) as client:

            async def post(route, messages):
                body = {"messages": messages, "tools": TOOLS, "max_tokens": 5}
                response = await client.post(
                    address.base_url.removesuffix("v1") + route,
                    headers={"Authorization": f"Bearer {address.api_key}"},
                    json=body | {"chat_template_kwargs": {"enable_thinking": True}},
                )
                return response.raise_for_status().json()

            first = await post("v1/chat/completions", ASKED)
            said = first["choices"][0]["message"]
            [call] = said["tool_calls"]
            history = [*ASKED, said, {"role": "tool", "tool_call_id": call["id"], "content": "Rain"}]
            second = await post("v1/chat/completions", history)
            prompt = (await post("apply-template", history))["prompt"]
    finally:
        await engine.stop()

    assert call["function"] == {"name": "weather", "arguments": '{"city": "Bonn"}'}
    parts = "Be brief.", '"parameters"', "15 January", "/think", "Is it wet?", WRITTEN[architecture], "Rain"
    assert sorted(parts, key=prompt.index) == list(parts)
    assert prompt.endswith(("<think>\n\n</think>\n", "assistant<|end_of_role|>"))
    assert second["timings"]["cache_n"] >= first["usage"]["prompt_tokens"]
