from typing import Annotated, Literal
from urllib.parse import urlsplit

from pydantic import Field, PositiveInt, SecretStr, field_validator

from willdo.core.redaction import keep_secret
from willdo.core.settings.section import Secret, Section

Price = Annotated[float, Field(ge=0, allow_inf_nan=False)]


class ModelSettings(Section):
    """A tier's model. `[deep_model]` takes what it leaves out from `[model]`."""

    base_url: str | None = None
    """An OpenAI-compatible endpoint, such as `http://localhost:11434/v1`."""
    name: str | None = None
    """The model's name at that endpoint. The first that it lists when not set."""
    api_key: Secret | None = None
    """The endpoint's key, if it needs one."""
    local: str | None = None
    """A model for the embedded engine: a Hugging Face repository or a path. `base_url` wins over it."""
    window: PositiveInt | None = None
    """Tokens that a request and its reply may hold. Learned from the endpoint when not set."""
    slots: PositiveInt | None = None
    """Requests that the endpoint is sent at a time."""
    tool_calls: Literal["auto", "native", "text"] = "auto"
    """`native` sends tools as such, `text` describes them in the prompt, `auto` learns which works."""
    timeout: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    """Seconds that the model may stay silent. 300 when not set, or 900 on the embedded engine."""
    stands_in: bool | None = None
    """Take the other tier's requests when that is full or down. When not set, only if that sends data to no
    new place: this model is on the embedded engine, or at the other's endpoint."""
    input_price: Price = 0
    """What a million tokens sent to the model cost."""
    output_price: Price = 0
    """What a million tokens written by the model cost."""

    @field_validator("base_url", "name", "api_key", "local", mode="before")
    @classmethod
    def _blank_is_unset(cls, value: object) -> object:
        return value.strip() or None if isinstance(value, str) else value

    @field_validator("tool_calls", mode="before")
    @classmethod
    def _any_case(cls, value: object) -> object:
        return value.strip().lower() if isinstance(value, str) else value

    @field_validator("base_url")
    @classmethod
    def _endpoint_root(cls, url: str | None) -> str | None:
        if url is None:
            return None
        parts = urlsplit(url)
        if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or " " in url:
            raise ValueError("write a whole address, such as http://localhost:11434/v1")
        keep_secret(parts.password, is_password=True)
        return parts._replace(path=parts.path.rstrip("/").removesuffix("/chat/completions")).geturl()

    @field_validator("api_key")
    @classmethod
    def _fits_a_header(cls, key: SecretStr | None) -> SecretStr | None:
        if key and not all(" " <= character <= "~" for character in key.get_secret_value()):
            raise ValueError("it holds a line break or a character that no key has. Copy it again")
        return key
