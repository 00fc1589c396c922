"""Several nodes on one Postgres. On SQLite there is one, and none of this is loaded."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from willdo.app.parts import App


def wire(app: App) -> None:
    if app.db.is_sqlite:
        return
    from willdo.cluster.forwarding import Forwarding
    from willdo.cluster.membership import membership
    from willdo.cluster.relay import Relay
    from willdo.cluster.settings_files import SettingsFiles
    from willdo.cluster.slots import shared_slot

    node = app.runs.driver.node
    relay, files = Relay(app.db), SettingsFiles(app.db, app.config)
    forwarding = Forwarding(app.db, app.runs.driver)

    @asynccontextmanager
    async def joined() -> AsyncIterator[None]:
        await files.exchange()
        async with membership(app.db, node), forwarding.serving():
            yield

    app.db.relay = relay.send
    app.runs.from_elsewhere = forwarding.from_elsewhere
    app.router.shared_slots = partial(shared_slot, app.db, node)
    app.services.append(joined)
    app.loops += [relay.keep_listening, files.keep_in_step]
