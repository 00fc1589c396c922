"""The files of a Llama model with random weights, small enough to convert in a moment."""

import json

import numpy as np

WIDTH, HEADS, KEY_HEADS, HEAD_SIZE, INNER = 32, 4, 2, 8, 40
WORDS = ["<|end|>", "a", "b", "ab"]
CONFIG = {
    "model_type": "llama",
    "vocab_size": len(WORDS) + 1,
    "hidden_size": WIDTH,
    "intermediate_size": INNER,
    "max_position_embeddings": 256,
    "num_hidden_layers": 1,
    "num_attention_heads": HEADS,
    "num_key_value_heads": KEY_HEADS,
    "rope_theta": 500_000,
    "rope_scaling": None,
}
TOKENIZER = {
    "pre_tokenizer": {"type": "Sequence", "pretokenizers": [{"type": "Digits"}, {"type": "ByteLevel"}]},
    "added_tokens": [{"id": 0, "content": "<|end|>", "special": True}],
    "model": {"type": "BPE", "vocab": {word: n for n, word in enumerate(WORDS)}, "merges": ["a b"]},
}
SHAPES = {
    "model.embed_tokens.weight": (len(WORDS) + 1, WIDTH),
    "model.norm.weight": (WIDTH,),
    "model.layers.0.input_layernorm.weight": (WIDTH,),
    "model.layers.0.post_attention_layernorm.weight": (WIDTH,),
    "model.layers.0.self_attn.q_proj.weight": (WIDTH, WIDTH),
    "model.layers.0.self_attn.k_proj.weight": (KEY_HEADS * HEAD_SIZE, WIDTH),
    "model.layers.0.self_attn.v_proj.weight": (KEY_HEADS * HEAD_SIZE, WIDTH),
    "model.layers.0.self_attn.o_proj.weight": (WIDTH, WIDTH),
    "model.layers.0.mlp.gate_proj.weight": (INNER, WIDTH),
    "model.layers.0.mlp.up_proj.weight": (INNER, WIDTH),
    "model.layers.0.mlp.down_proj.weight": (WIDTH, INNER),
}


def weights():
    random = np.random.default_rng(0)
    return {name: random.uniform(-1, 1, shape).astype(np.float32) for name, shape in SHAPES.items()}


def safetensors(tensors, number_type="BF16"):
    header, body = {"__metadata__": {"format": "pt"}}, b""
    for name, values in tensors.items():
        stored = {"BF16": (values.view("<u4") >> 16).astype("<u2"), "F16": values.astype("<f2")}
        data = stored.get(number_type, values).tobytes()
        offsets = [len(body), len(body) + len(data)]
        header[name] = {"dtype": number_type, "shape": values.shape, "data_offsets": offsets}
        body += data
    text = json.dumps(header).encode()
    return len(text).to_bytes(8, "little") + text + body


def files(**config):
    return {
        "config.json": json.dumps(CONFIG | config).encode(),
        "tokenizer.json": json.dumps(TOKENIZER).encode(),
        "tokenizer_config.json": b'{"eos_token": "<|end|>", "chat_template": "{{ messages }}"}',
        "model.safetensors": safetensors(weights()),
    }
