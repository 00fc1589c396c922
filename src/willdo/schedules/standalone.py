"""A compiler that needs no server, for `willdo when`."""

from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager

from willdo.core.config import Config
from willdo.core.home import Home
from willdo.core.model import Tier
from willdo.core.prompts import Prompts
from willdo.models.router import Router
from willdo.runs.metering import UsageMeter
from willdo.schedules.compiling import Compiler
from willdo.store import people
from willdo.store.database import Database, database_url


@asynccontextmanager
async def compiler_of(home: Home) -> AsyncIterator[Compiler]:
    """Its tokens count as the owner's, if the home has a database to count them in."""
    config = Config(home)
    async with AsyncExitStack() as exits:
        router = Router(config)
        exits.push_async_callback(router.aclose)
        model = router.model(Tier.FAST, urgent=True)
        if config.settings.database_url or home.database.exists():
            db = Database(database_url(config))
            exits.callback(db.close)
            model = UsageMeter(model, db, people.OWNER, config.settings.zone)
        yield Compiler(model, Prompts(home.prompts))
