"""What routes have in common."""

from typing import Annotated

from fastapi import Depends, Query
from pydantic import BaseModel, ConfigDict

from willdo.store.paging import Slice


class Body(BaseModel):
    """What a client sends. A misspelt field is refused, never dropped."""

    model_config = ConfigDict(frozen=True, extra="forbid")


async def _slice(
    cursor: Annotated[int | None, Query(ge=0, lt=2**62, description="`next` of the page before.")] = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
) -> Slice:
    return Slice(cursor, limit)


Part = Annotated[Slice, Depends(_slice)]
