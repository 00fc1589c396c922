"""Carry a byte-level BPE tokenizer, its special tokens and its chat template into a GGUF file."""

import json
from pathlib import Path
from typing import Any

import gguf

from willdo.core.errors import InvalidInput

LLAMA_3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# A GGUF cannot describe how text is split before merging. It names one of the ways built into llama.cpp.
SPLITTERS: dict[tuple[str, ...], str] = {
    ("Digits", "ByteLevel"): "smollm",
    (LLAMA_3_PATTERN, "ByteLevel"): "llama-bpe",
}


def add_vocabulary(writer: gguf.GGUFWriter, folder: Path, size: int) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitter_of(tokenizer))
    tokens = _tokens(tokenizer, size)
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def splitter_of(tokenizer: dict[str, Any]) -> str:
    steps = (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])
    outline = tuple(step.get("pattern", {}).get("Regex", step["type"]) for step in steps)
    if outline not in SPLITTERS:
        raise InvalidInput(
            "willdo converts models with SmolLM's or Llama 3's tokenizer, and this has another. "
            "Use a GGUF of the model."
        )
    return SPLITTERS[outline]


def _tokens(tokenizer: dict[str, Any], size: int) -> list[tuple[str, gguf.TokenType]]:
    known = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        known[added["id"]] = (added["content"], kind)
    return [known.get(number, (f"[PAD{number}]", gguf.TokenType.UNUSED)) for number in range(size)]
