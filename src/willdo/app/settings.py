"""Setting up models, MCP servers and policies."""

from willdo.app.parts import App


def wire(app: App) -> None:
    pass
