"""How the Telegram bot stands, and pairing a chat with it."""

from datetime import datetime

from fastapi import APIRouter

from willdo.core.config import Config
from willdo.core.errors import Conflict
from willdo.core.values import Record
from willdo.server.identity import Me
from willdo.store import leases, pairings
from willdo.store.database import Database


class BotView(Record):
    configured: bool
    """Whether `telegram.token` is set."""
    username: str | None = None
    """Known once Telegram has accepted the token."""
    problem: str | None = None


class Pairing(Record):
    code: str
    """To be sent to the bot from the chat."""
    link: str | None
    """Opens the chat and sends the code."""
    expires_at: datetime


def routes(db: Database, config: Config, lease: str) -> APIRouter:
    """Whichever node holds the lease says in its note how the bot stands."""
    router = APIRouter(prefix="/api/telegram", tags=["channels"])

    @router.get("")
    async def show_bot(me: Me) -> BotView:
        if config.settings.telegram.token is None:
            return BotView(configured=False)
        return BotView(configured=True, **await db.read(leases.note_on, lease))

    @router.post("/pairing", status_code=201)
    async def start_pairing(me: Me) -> Pairing:
        if not (bot := await show_bot(me)).configured:
            raise Conflict(
                "There is no bot yet. Make one with @BotFather, and set `telegram.token` to its token."
            )
        code = await db.write(pairings.issue, me.id)
        link = bot.username and f"https://t.me/{bot.username}?start={code}"
        return Pairing(code=code, link=link, expires_at=db.clock() + pairings.LIFE)

    return router
