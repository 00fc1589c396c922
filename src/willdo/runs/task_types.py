"""The types of job. Each is data: a name, a prompt and an acknowledgement."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TaskType:
    name: str
    """Its prompt is `prompts/task_NAME.md`."""
    acknowledgement: str


GENERAL = TaskType("general", "I'm on it in the background, and will tell you when it's done.")
