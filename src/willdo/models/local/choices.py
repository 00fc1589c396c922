"""The models that setup offers."""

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


DEFAULT = Choice(
    key="default",
    title="Qwen3 4B Instruct",
    summary="Trained to call tools. Needs about 5 GB of memory.",
    model="unsloth/Qwen3-4B-Instruct-2507-GGUF/Qwen3-4B-Instruct-2507-Q4_K_M.gguf",
    download_bytes=2_500_000_000,
)
SMALL = Choice(
    key="small",
    title="SmolLM2 1.7B Instruct",
    summary="A smaller model in a larger download, and it makes more mistakes. Needs about 4.5 GB of memory.",
    model="HuggingFaceTB/SmolLM2-1.7B-Instruct",
    download_bytes=3_420_000_000,
)
CHOICES = (DEFAULT, SMALL)
