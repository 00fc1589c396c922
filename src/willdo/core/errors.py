"""Errors that a person can act on. Each message names the cause and the mend."""


class WilldoError(Exception):
    """A failure whose message is safe and useful to show. Anything else is a bug."""


class InvalidInput(WilldoError, ValueError):
    """What was given has the wrong shape or value."""


class TooLarge(InvalidInput):
    """What was given is past a stated limit."""


class NotFound(WilldoError):
    """Nothing by that name or id belongs to this person."""


class Conflict(WilldoError):
    """Something else happened first."""


class Unauthorized(WilldoError):
    """The request carries no valid token."""


class Forbidden(WilldoError):
    """The person is known, and may not do this."""


class Unavailable(WilldoError):
    """Something that willdo depends on cannot be reached now."""


class ModelError(WilldoError):
    """A model gave no usable reply."""


class NoModel(ModelError):
    def __init__(self) -> None:
        super().__init__(
            "No model is set. Run `willdo setup`, or set OPENAI_BASE_URL and WILLDO_MODEL. "
            "Reminders and written plans work without one."
        )


class ToolError(WilldoError):
    """A tool answered, and the answer is that it failed."""


class OutcomeUnknown(WilldoError):
    """A call was sent and no answer came, so it may or may not have had its effect."""
