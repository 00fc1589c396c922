"""What routes take from a request: who it is from, its body, and the page of a list that it asks for."""

import hmac
from dataclasses import dataclass
from typing import Annotated

from fastapi import Depends, Query, Request
from pydantic import BaseModel, ConfigDict

from willdo.core.errors import Forbidden, Unauthorized
from willdo.core.redaction import register_secret
from willdo.store import people, tokens
from willdo.store.database import Database, Tx
from willdo.store.paging import PageRequest
from willdo.store.tokens import TokenUse

COOKIE = "willdo"


@dataclass(frozen=True)
class Identity:
    id: str
    admin: bool


class Identities:
    def __init__(self, db: Database, owner_token: str) -> None:
        register_secret(owner_token)
        self._db = db
        self._owner_token = owner_token.encode()

    async def of(self, bearer: str | None, cookie: str | None) -> Identity:
        if bearer and hmac.compare_digest(bearer.encode(), self._owner_token):
            return Identity(people.OWNER, admin=True)
        token, use = (bearer, TokenUse.BEARER) if bearer else (cookie, TokenUse.COOKIE)
        if token and (identity := await self._db.read(_holder, token, use)):
            return identity
        raise Unauthorized("Send `Authorization: Bearer TOKEN`, or run `willdo login` for a sign-in link.")


def cookie_name(request: Request) -> str:
    """Browsers share cookies between the ports of a host, and two homes may run on one."""
    return f"{COOKIE}_{request.url.port}" if request.url.port else COOKIE


def _holder(tx: Tx, token: str, use: TokenUse) -> Identity | None:
    owner = tokens.owner_of(tx, token, use)
    return Identity(owner, people.get(tx, owner).admin) if owner else None


async def _me(request: Request) -> Identity:
    identity: Identity = request.state.identity
    return identity


async def _admin(request: Request) -> Identity:
    if not (identity := await _me(request)).admin:
        raise Forbidden("Only an admin can do this. Ask the person who runs this willdo.")
    return identity


Me = Annotated[Identity, Depends(_me)]
Admin = Annotated[Identity, Depends(_admin)]


class Body(BaseModel):
    """What a client sends. A misspelt field is refused, never dropped."""

    model_config = ConfigDict(frozen=True, extra="forbid")


async def _slice(
    cursor: Annotated[int | None, Query(ge=0, lt=2**62, description="`next` of the page before.")] = None,
    limit: Annotated[int, Query(ge=1, le=10_000)] = 100,
) -> PageRequest:
    return PageRequest(cursor, limit)


Paging = Annotated[PageRequest, Depends(_slice)]
