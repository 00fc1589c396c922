"""Hands an active run's events to its watchers, and keeps what a late watcher would otherwise miss."""

from willdo.core.events import Event, MessageAdded, PlanStarted, StepChanged, StepOutline, TextDelta
from willdo.core.values import JsonObject
from willdo.store import topics
from willdo.store.bus import Bus


class Feed:
    def __init__(self, bus: Bus, run_id: str) -> None:
        self._bus = bus
        self._topic = topics.watchers(run_id)
        self._unfinished_message: list[TextDelta] = []
        self.plan: JsonObject | None = None
        self.steps: dict[str, StepOutline] = {}

    def emit(self, event: Event) -> None:
        match event:
            case TextDelta():
                self._unfinished_message.append(event)
            case MessageAdded():
                self._unfinished_message.clear()
            case PlanStarted(plan, steps):
                self.plan, self.steps = plan, {step.id: step for step in steps}
            case StepChanged(step, status) if step in self.steps:
                self.steps[step] = self.steps[step].model_copy(update={"status": status})
        self._bus.publish(self._topic, event)

    @property
    def is_watched(self) -> bool:
        return self._bus.has_listeners(self._topic)

    def so_far(self) -> list[Event]:
        plan = [PlanStarted(self.plan, tuple(self.steps.values()))] if self.plan else []
        return [*plan, *self._unfinished_message]

    def plan_columns(self) -> JsonObject:
        return (
            {"plan": self.plan, "steps": [step.model_dump() for step in self.steps.values()]}
            if self.plan
            else {}
        )
