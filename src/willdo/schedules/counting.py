"""The model as it is used outside any run, where no journal counts what it costs."""

from dataclasses import dataclass
from datetime import tzinfo

from willdo.core.model import Model, OnDelta, Reply, Request
from willdo.runs.metering import without_secrets
from willdo.store import usage
from willdo.store.database import Database


@dataclass(frozen=True)
class CountedModel:
    model: Model
    db: Database
    owner: str
    zone: tzinfo

    async def window(self) -> int:
        return await self.model.window()

    async def reply(self, request: Request, on_delta: OnDelta | None = None) -> Reply:
        reply = await self.model.reply(without_secrets(request), on_delta)
        today = self.db.clock().astimezone(self.zone).date()
        heading = {"day": today, "purpose": request.purpose, "model": reply.model, "background": False}
        await self.db.write(usage.add, self.owner, usage.Spending.model_validate(dict(reply.usage) | heading))
        return reply
