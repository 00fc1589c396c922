"""The models that setup offers. The first is the default."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Choice:
    key: str
    title: str
    summary: str
    model: str
    """The value for `[model] local`."""
    download_bytes: int
    """About what the hub serves, for a menu. `download_size` asks the hub."""


SMALL = Choice(
    key="small",
    title="SmolLM3 3B",
    summary="Trained to call tools, and the best of those tried with willdo. Needs about 5 GB of memory.",
    model="HuggingFaceTB/SmolLM3-3B:4bit",
    download_bytes=6_170_000_000,
)
QWEN = Choice(
    key="qwen",
    title="Qwen3 4B Instruct",
    summary="A larger model in a smaller download, not yet tried with willdo. Needs about 5 GB of memory.",
    model="unsloth/Qwen3-4B-Instruct-2507-GGUF/Qwen3-4B-Instruct-2507-Q4_K_M.gguf",
    download_bytes=2_500_000_000,
)
CHOICES = (SMALL, QWEN)
