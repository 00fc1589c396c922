"""Skills."""

from willdo.app.parts import App


def wire(app: App) -> None:
    pass
