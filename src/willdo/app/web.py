"""The web."""

from willdo.app.parts import App
from willdo.tools.web.download import Downloader
from willdo.tools.web.leaks import Leaks
from willdo.tools.web.tools import Web


def wire(app: App) -> None:
    leaks = Leaks(app.db)
    app.mcp.concern = leaks.by_an_argument
    web = Web(app.config, leaks, Downloader(app.config))
    app.catalogue.register(web.fetch)
    app.catalogue.add_source(web)
