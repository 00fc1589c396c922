"""The web."""

from willdo.app.parts import App
from willdo.tools.web.download import Downloader
from willdo.tools.web.tools import Web


def wire(app: App) -> None:
    web = Web(app.config, app.db, Downloader(app.config))
    app.catalogue.register(web.fetch)
    app.catalogue.add_source(web)
