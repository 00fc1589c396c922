"""Errors that a person can act on. Each message names the cause and the fix."""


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

    def __init__(self, message: str, *, needs_a_person: bool = False) -> None:
        super().__init__(message)
        self.needs_a_person = needs_a_person
        """It will not come back by itself, as when a server is disabled, so waiting is no use."""


class ModelError(WilldoError):
    """A model gave no usable reply."""


class EndpointError(ModelError):
    """The endpoint cannot serve any request, as when its account has no credit. Another endpoint may."""


class ModelUnavailable(EndpointError):
    """The endpoint is down, overloaded or silent, so the same request is worth sending again later."""

    def __init__(self, message: str, *, retry_after: float | None = None, retry_now: bool = True) -> None:
        super().__init__(message)
        self.retry_after = retry_after
        """The seconds that the endpoint asked to be left alone for, if it said."""
        self.retry_now = retry_now
        """Whether the router should retry while its caller waits."""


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


def error_class(error: BaseException) -> str:
    """The name that a run's `reason` and an API error's `class` give to this error."""
    return ModelError.__name__ if isinstance(error, EndpointError) else type(error).__name__
