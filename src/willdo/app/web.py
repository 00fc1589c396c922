"""The web."""

from willdo.app.parts import App
from willdo.tools.web.leaks import LeakChecks
from willdo.tools.web.tools import Downloader, WebTools


def wire(app: App) -> None:
    leaks = LeakChecks(app.db)
    app.mcp.concern = leaks.by_an_argument
    web = WebTools(app.config, leaks, Downloader(app.config))
    app.catalogue.register(web.fetch)
    app.catalogue.add_source(web)
