"""Carry a byte-level BPE tokenizer, its special tokens and its chat template into a GGUF file."""

import json
from pathlib import Path
from typing import Any

import gguf

from willdo.core.errors import InvalidInput
from willdo.models.writing.body import STEADY

LLAMA_3_PATTERN = (
    r"(?i:'s|'t|'re|'ve|'m|'ll|'d)|[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}"
    r"| ?[^\s\p{L}\p{N}]+[\r\n]*|\s*[\r\n]+|\s+(?!\S)|\s+"
)
# A GGUF cannot describe how text is split before merging. It names one of the ways built into llama.cpp.
SPLITTERS: dict[tuple[str, ...], str] = {
    ("Digits", "ByteLevel"): "smollm",
    (LLAMA_3_PATTERN, "ByteLevel"): "llama-bpe",
    ("ByteLevel",): "gpt-2",
}
TEMPLATES = Path(__file__).with_name("templates")
# By architecture, what shows that a model speaks as willdo's template for that architecture does.
TEMPLATE_MARKS = {"smollm3": "<tool_call>", "granite": "<|tool_call|>"}


def add_vocabulary(writer: gguf.GGUFWriter, folder: Path, size: int) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(splitter_of(tokenizer))
    tokens = _tokens(tokenizer, size)
    writer.add_token_list([text for text, _ in tokens])
    writer.add_token_types([kind for _, kind in tokens])
    special = gguf.SpecialVocab(folder, load_merges=True)
    if _forgets_calls(writer.arch, special.chat_template):
        special.chat_template = (TEMPLATES / f"{writer.arch}.jinja").read_text()
        writer.add_sampling_temp(STEADY)
    special.add_to_gguf(writer, quiet=True)


def splitter_of(tokenizer: dict[str, Any]) -> str:
    first = tokenizer.get("pre_tokenizer")
    steps = first.get("pretokenizers", [first]) if first else []
    outline = tuple(step.get("pattern", {}).get("Regex", step["type"]) for step in steps)
    if outline not in SPLITTERS:
        raise InvalidInput(
            "willdo converts models with GPT-2's, SmolLM's or Llama 3's tokenizer, and this has another. "
            "Use a GGUF of the model."
        )
    return SPLITTERS[outline]


def _forgets_calls(architecture: str, template: object) -> bool:
    """Whether the model's own template asks for calls, but leaves earlier ones out of the conversation.

    The model would then see results of calls that it never made, and llama.cpp, which learns the form of a
    call from the template, could not read one.
    """
    mark = TEMPLATE_MARKS.get(architecture)
    return (
        mark is not None and isinstance(template, str) and mark in template and "tool_calls" not in template
    )


def _tokens(tokenizer: dict[str, Any], size: int) -> list[tuple[str, gguf.TokenType]]:
    known = {number: (text, gguf.TokenType.NORMAL) for text, number in tokenizer["model"]["vocab"].items()}
    for added in tokenizer["added_tokens"]:
        kind = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
        known[added["id"]] = (added["content"], kind)
    return [known.get(number, (f"[PAD{number}]", gguf.TokenType.UNUSED)) for number in range(size)]
