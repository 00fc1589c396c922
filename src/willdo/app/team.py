"""People, probes, metrics and traces."""

from functools import partial

from willdo.app.parts import App
from willdo.core.errors import InvalidInput
from willdo.operations.metrics import Metrics
from willdo.server.routes import probes, users
from willdo.tools.workspace import Workspace


def wire(app: App) -> None:
    metrics = Metrics(app.db)
    app.observers.append(metrics.observe)
    app.routers += [
        users.routes(app.db, app.config, app.zones, Workspace(app.home.workspace).set_aside),
        probes.routes(app.db, metrics.text),
    ]
    if url := app.config.settings.telemetry.otlp_url:
        try:
            from willdo.operations.tracing import tracing
        except ImportError:
            raise InvalidInput(
                "`[telemetry] otlp_url` needs the `otel` extra. Install it, or remove the setting."
            ) from None
        app.services.append(partial(tracing, app.observers, url))
