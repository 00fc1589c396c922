"""Setting up models, MCP servers and policies."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from functools import partial

from willdo.app.parts import App
from willdo.models.installer import Installer
from willdo.models.local import fetch_files
from willdo.server.routes import local_model, mcp_servers, models, settings
from willdo.tools import embeddings


def wire(app: App) -> None:
    fetch_embeddings = partial(
        fetch_files, embeddings.MODEL, embeddings.FILES, app.catalogue.embeddings.folder
    )
    installer = Installer(app.config, app.router, fetch_embeddings)

    @asynccontextmanager
    async def no_download_left_running() -> AsyncIterator[None]:
        try:
            yield
        finally:
            await installer.cancel()

    app.services.append(no_download_left_running)
    app.routers += [
        settings.routes(app.db, app.config, app.zones),
        models.routes(app.config, app.router),
        local_model.routes(installer, app.home),
        mcp_servers.routes(app.mcp),
    ]
