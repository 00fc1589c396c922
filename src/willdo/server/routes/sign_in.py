"""Signing a browser in: a link with a one-time code, which is traded for a cookie."""

from datetime import timedelta

from fastapi import APIRouter, Request, Response
from pydantic import Field

from willdo.core.errors import Forbidden, Unauthorized
from willdo.core.settings import ServerSettings
from willdo.core.values import Record
from willdo.server.identity import Me, cookie_name
from willdo.server.params import Body
from willdo.store import tokens
from willdo.store.database import Database, Tx
from willdo.store.tokens import Use

LINK_LASTS = timedelta(minutes=15)
COOKIE_LASTS = timedelta(days=90)


class Link(Record):
    url: str


class Code(Body):
    code: str = Field(max_length=200)


def routes(db: Database, settings: ServerSettings) -> APIRouter:
    router = APIRouter(tags=["sign-in"])

    @router.post("/api/sign-in-links", status_code=201)
    async def make_link(me: Me, request: Request) -> Link:
        if "authorization" not in request.headers:
            raise Forbidden("A cookie cannot make more of itself. Run `willdo login`.")
        code = await db.write(tokens.issue, me.id, Use.SIGN_IN, LINK_LASTS)
        # In the fragment, which a browser sends to no server or proxy.
        return Link(url=f"{(settings.public_url or str(request.base_url)).rstrip('/')}/#code={code}")

    @router.post("/sign-in", status_code=204)
    async def sign_in(given: Code, request: Request, response: Response) -> None:
        cookie = await db.write(_trade, given.code)
        is_secure = request.headers.get("origin", settings.public_url or "").startswith("https:")
        lasts = int(COOKIE_LASTS.total_seconds())
        response.set_cookie(
            cookie_name(request), cookie, lasts, secure=is_secure, httponly=True, samesite="strict"
        )

    @router.post("/api/sign-out", status_code=204)
    async def sign_out(me: Me, request: Request, response: Response) -> None:
        await db.write(tokens.spend, request.cookies.get(cookie_name(request), ""), Use.COOKIE)
        response.delete_cookie(cookie_name(request))

    return router


def _trade(tx: Tx, code: str) -> str:
    if owner := tokens.spend(tx, code, Use.SIGN_IN):
        return tokens.issue(tx, owner, Use.COOKIE, COOKIE_LASTS)
    raise Unauthorized("This link has been used or has expired. Run `willdo login` for a new one.")
