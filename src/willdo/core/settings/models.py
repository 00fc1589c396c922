from pydantic import PositiveInt

from willdo.core.settings.section import Secret, Section


class ModelSettings(Section):
    """A tier's model. `[deep_model]` takes what it leaves out from `[model]`."""

    base_url: str | None = None
    """An OpenAI-compatible endpoint, such as `http://localhost:11434/v1`."""
    name: str | None = None
    """The model's name at that endpoint."""
    api_key: Secret | None = None
    """The endpoint's key, if it needs one."""
    local: str | None = None
    """A model for the embedded engine: a Hugging Face repository or a path. `base_url` wins over it."""
    window: PositiveInt | None = None
    """Tokens that a request and its reply may hold. Learned from the endpoint when not set."""
    slots: PositiveInt | None = None
    """Requests that the endpoint is sent at a time."""
