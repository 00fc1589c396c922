"""The page."""

from willdo.app.parts import App
from willdo.server import static


def wire(app: App) -> None:
    app.routers.append(static.routes())
