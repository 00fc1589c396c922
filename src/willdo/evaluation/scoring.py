"""Attempts one case, and counts what it cost."""

import time

from willdo.core.errors import EndpointError, InvalidInput, ModelError
from willdo.core.faults import explain
from willdo.core.model import Model, OnDelta, Reply, Request
from willdo.core.values import as_text
from willdo.evaluation.bench import Bench, Case
from willdo.evaluation.nestful import Score
from willdo.evaluation.results import Result


async def attempt(case: Case, bench: Bench, model_name: str) -> Result:
    """A reply that is of no use is wrong. An endpoint that is down says nothing of the model, and raises."""
    model, began, error = _Watched(bench.model), time.monotonic(), None
    try:
        score = await case.attempt(bench.using(model))
    except EndpointError:
        raise
    except (ModelError, InvalidInput) as failure:
        score, error = Score(), explain(failure)
    return Result(
        id=case.id,
        group=case.group,
        model=model_name,
        tools=score.tools,
        edges=score.edges if case.is_plan else None,
        arguments=score.arguments,
        model_calls=sum(reply.usage.model_calls for reply in model.replies),
        input_tokens=sum(reply.usage.input_tokens for reply in model.replies),
        output_tokens=sum(reply.usage.output_tokens for reply in model.replies),
        seconds=round(time.monotonic() - began, 2),
        replies=tuple(map(as_read, model.replies)),
        error=error,
    )


class _Watched:
    def __init__(self, model: Model) -> None:
        self.replies: list[Reply] = []
        self._model = model

    async def window(self) -> int:
        return await self._model.window()

    async def reply(self, request: Request, on_delta: OnDelta | None = None) -> Reply:
        self.replies.append(await self._model.reply(request, on_delta))
        return self.replies[-1]


def as_read(reply: Reply) -> str:
    calls = [f"{call.name} {call.problem or as_text(call.args)}" for call in reply.tool_calls]
    return "\n".join(filter(None, [reply.text, *calls]))
