"""What config.json says about the shape of a Llama model, or of a close relative."""

import math
from typing import Any, Literal, Self

from pydantic import AliasChoices, BaseModel, Field, PositiveInt, ValidationError, model_validator

from willdo.core.errors import InvalidInput

NO_ROPE_INTERVAL = 4


class Rope(BaseModel, frozen=True):
    rope_theta: float = 10_000
    rope_type: Literal["default", "llama3"] = Field(
        "default", validation_alias=AliasChoices("rope_type", "type")
    )
    factor: float = 8
    low_freq_factor: float = 1
    high_freq_factor: float = 4
    original_max_position_embeddings: int = 8192

    def slowing(self, depth: float) -> float:
        """Llama 3.1 stretches its window by slowing the slow rotations and leaving the fast ones alone."""
        turns = self.original_max_position_embeddings / (math.tau * math.pow(self.rope_theta, depth))
        kept = (turns - self.low_freq_factor) / (self.high_freq_factor - self.low_freq_factor)
        kept = min(1.0, max(0.0, kept))
        return 1 / ((1 - kept) / self.factor + kept)


class Llama(BaseModel, frozen=True):
    model_type: Literal["llama", "smollm3", "granite"]
    """llama.cpp has the same name for each."""
    vocab_size: PositiveInt
    hidden_size: PositiveInt
    intermediate_size: PositiveInt
    max_position_embeddings: PositiveInt
    num_hidden_layers: PositiveInt
    num_attention_heads: PositiveInt
    num_key_value_heads: PositiveInt | None = None
    head_dim: PositiveInt | None = None
    rms_norm_eps: float = 1e-6
    rope: Rope
    no_rope_layers: tuple[bool, ...] | None = None
    """SmolLM3's. Despite the name, it is true for each layer that has rotary positions."""
    no_rope_layer_interval: PositiveInt = NO_ROPE_INTERVAL
    use_sliding_window: Literal[False] = False
    # These four are Granite's.
    attention_multiplier: float = 1
    embedding_multiplier: float = 1
    residual_multiplier: float = 1
    logits_scaling: float = 1

    @model_validator(mode="before")
    @classmethod
    def _gather_rope(cls, config: Any) -> Any:
        """Transformers 4 has these at the top and in `rope_scaling`; 5 has them in `rope_parameters`."""
        if not isinstance(config, dict):
            return config
        nested = config.get("rope_parameters") or config.get("rope_scaling") or {}
        return config | {"rope": config | nested}

    @model_validator(mode="after")
    def _require_usual_rope_layers(self) -> Self:
        """A GGUF cannot say which layers have no positions: llama.cpp takes it to be every fourth."""
        layers = range(1, self.num_hidden_layers + 1)
        stated = self.no_rope_layers or tuple(bool(layer % self.no_rope_layer_interval) for layer in layers)
        if stated[: len(layers)] != tuple(bool(layer % NO_ROPE_INTERVAL) for layer in layers):
            raise ValueError("no_rope_layers must leave out every fourth layer")
        return self

    @property
    def key_heads(self) -> int:
        return self.num_key_value_heads or self.num_attention_heads

    @property
    def head_size(self) -> int:
        return self.head_dim or self.hidden_size // self.num_attention_heads

    def rope_factors(self) -> list[float]:
        if self.rope.rope_type == "default":
            return []
        return [self.rope.slowing(row / self.head_size) for row in range(0, self.head_size, 2)]


def read_architecture(config: bytes) -> Llama:
    try:
        return Llama.model_validate_json(config)
    except ValidationError as error:
        first = error.errors()[0]
        setting = ".".join(map(str, first["loc"])) or "config.json"
        raise InvalidInput(
            f"willdo converts only plain Llama, SmolLM3 and Granite models ({setting}: {first['msg']}). "
            "Use a GGUF of this model."
        ) from error
