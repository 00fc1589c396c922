import json

import gguf
import numpy as np
import pytest

from tests.models.local import tiny_llama
from willdo.core.errors import InvalidInput
from willdo.models.local import fetch_model

WEIGHTS = tiny_llama.weights()
WHOLE = tiny_llama.safetensors(WEIGHTS)


@pytest.fixture
def convert(tmp_path):
    async def convert(files):
        source = tmp_path / "source"
        source.mkdir()
        for name, data in files.items():
            if data is not None:
                (source / name).write_bytes(data)
        return gguf.GGUFReader(await fetch_model(str(source), tmp_path / "models"))

    return convert


def values_of(model, name):
    [tensor] = [tensor for tensor in model.tensors if tensor.name == name]
    return gguf.dequantize(tensor.data, tensor.tensor_type)


@pytest.mark.parametrize("number_type", ["BF16", "F16", "F32"])
async def test_weights_keep_their_values(convert, number_type):
    stored = tiny_llama.safetensors(WEIGHTS, number_type)
    model = await convert(tiny_llama.files() | {"model.safetensors": stored})
    for ours, theirs in [
        ("blk.0.attn_v.weight", "model.layers.0.self_attn.v_proj.weight"),
        ("blk.0.ffn_down.weight", "model.layers.0.mlp.down_proj.weight"),
        ("output_norm.weight", "model.norm.weight"),
    ]:
        np.testing.assert_allclose(values_of(model, ours), WEIGHTS[theirs], atol=0.01)


@pytest.mark.parametrize(("kind", "heads"), [("q", tiny_llama.HEADS), ("k", tiny_llama.KEY_HEADS)])
async def test_rows_that_rotate_together_become_neighbours(convert, kind, heads):
    model = await convert(tiny_llama.files())
    order = [8 * head + row for head in range(heads) for row in (0, 4, 1, 5, 2, 6, 3, 7)]
    original = WEIGHTS[f"model.layers.0.self_attn.{kind}_proj.weight"]
    np.testing.assert_allclose(values_of(model, f"blk.0.attn_{kind}.weight"), original[order], atol=0.01)


async def test_the_tokenizer_and_chat_template_are_carried_over(convert):
    model = await convert(tiny_llama.files())
    expected = {
        "tokenizer.ggml.pre": "smollm",
        "tokenizer.ggml.tokens": [*tiny_llama.WORDS, "[PAD4]"],
        "tokenizer.ggml.token_type": [3, 1, 1, 1, 5],
        "tokenizer.ggml.merges": ["a b"],
        "tokenizer.ggml.eos_token_id": 0,
        "tokenizer.chat_template": "{{ messages }}",
    }
    assert {key: model.fields[key].contents() for key in expected} == expected


async def test_granite_keeps_its_scale_factors(convert):
    factors = {"attention_multiplier": 0.5, "embedding_multiplier": 12, "residual_multiplier": 0.25}
    model = await convert(tiny_llama.files(model_type="granite", logits_scaling=8, **factors))
    keys = "attention.scale", "embedding_scale", "residual_scale", "logit_scale"
    assert [model.fields[f"granite.{key}"].contents() for key in keys] == [0.5, 12, 0.25, 8]


@pytest.mark.parametrize("template", ["{{ messages }}", "<|tool_call|>{{ messages[0].tool_calls }}"])
async def test_a_template_is_kept_unless_it_asks_for_calls_and_drops_them(convert, template):
    settings = {"tokenizer_config.json": json.dumps({"chat_template": template}).encode()}
    model = await convert(tiny_llama.files(model_type="granite") | settings)
    assert model.fields["tokenizer.chat_template"].contents() == template


@pytest.mark.parametrize("key", ["rope_scaling", "rope_parameters"])
async def test_a_stretched_window_slows_only_the_slow_rotations(convert, key):
    model = await convert(tiny_llama.files(**{key: {"rope_type": "llama3", "factor": 8}}))
    np.testing.assert_allclose(values_of(model, "rope_freqs.weight"), [1, 1, 2.6945, 8], rtol=1e-3)


async def test_a_model_in_several_files_is_joined(convert):
    first, *rest = WEIGHTS.items()
    parts = {
        "model.safetensors": None,
        "model-00001-of-00002.safetensors": tiny_llama.safetensors(dict([first])),
        "model-00002-of-00002.safetensors": tiny_llama.safetensors(dict(rest)),
    }
    assert len((await convert(tiny_llama.files() | parts)).tensors) == len(WEIGHTS)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"model.safetensors": WHOLE[:-10]}, "cut short"),
        ({"model.safetensors": b"version https://git-lfs.github.com/spec/v1"}, "not a safetensors file"),
        ({"model.safetensors": None}, "files are missing"),
        ({"model.safetensors": tiny_llama.safetensors(WEIGHTS, "I32")}, "stored as I32"),
        ({"config.json": None}, "config.json"),
        ({"config.json": b"{"}, "config.json"),
        ({"tokenizer.json": b"{"}, "damaged"),
        ({"tokenizer.json": json.dumps(tiny_llama.TOKENIZER | {"pre_tokenizer": None}).encode()}, "another"),
        (tiny_llama.files(rope_scaling={"type": "yarn"}), "plain Llama"),
        (tiny_llama.files(model_type="smollm3", no_rope_layers=[0]), "every fourth layer"),
        (tiny_llama.files(model_type="smollm3", use_sliding_window=True), "use_sliding_window"),
    ],
)
async def test_a_model_that_cannot_be_converted_says_why_and_leaves_no_file(
    convert, tmp_path, change, message
):
    with pytest.raises(InvalidInput, match=message):
        await convert(tiny_llama.files() | change)
    assert [file for file in (tmp_path / "models").iterdir() if file.suffix != ".lock"] == []
