"""Builds the parts and wires them together. Nothing else does."""

from willdo.app.parts import App
from willdo.core.clock import Clock, wall_clock
from willdo.core.config import Config

from . import channels, memory, nodes, page, runs, schedules, settings, skills, team, web


def build(config: Config, address: str, clock: Clock = wall_clock) -> App:
    """A willdo for one home, which will be reached at `address`. Nothing runs until `App.running`."""
    app = App(config, address, clock)
    for feature in (nodes, runs, settings, schedules, skills, memory, web, channels, team, page):
        feature.wire(app)
    return app
