"""Lets metrics and traces see each run, model call and tool call, under OpenTelemetry's GenAI names."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from typing import TypeAlias

from willdo.core.calls import Waiting
from willdo.core.errors import error_class
from willdo.core.values import JsonObject

OPERATION = "gen_ai.operation.name"
ERROR = "error.type"

Observer: TypeAlias = Callable[[JsonObject], AbstractContextManager[None]]
"""Entered around an operation. Its attributes are complete when it is left, and hold no content."""


class Observers(list[Observer]):
    @contextmanager
    def during(self, operation: str, attributes: JsonObject) -> Iterator[JsonObject]:
        attributes[OPERATION] = operation
        with ExitStack() as exits:
            for observer in self:
                exits.enter_context(observer(attributes))
            try:
                yield attributes
            except Waiting:
                raise
            except BaseException as error:
                attributes[ERROR] = error_class(error)
                raise
