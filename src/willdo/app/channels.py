"""Mail, Telegram and the delivery of notices."""

from willdo.app.parts import App


def wire(app: App) -> None:
    pass
