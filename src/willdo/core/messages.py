"""What a thread holds. The provider's and AG-UI's forms are made from these at the edges."""

from enum import StrEnum

from pydantic import Field

from willdo.core.values import JsonObject, Record, new_id


class Role(StrEnum):
    USER = "user"
    ASSISTANT = "assistant"
    TOOL = "tool"


class ToolCall(Record):
    """A model's wish to use a tool, under the tool's own name (`server.tool`)."""

    id: str
    name: str
    args: JsonObject = Field(default_factory=dict)
    problem: str | None = None
    """Why the arguments could not be read. Such a call is answered with this, never run."""


class Message(Record):
    id: str = Field(default_factory=new_id)
    role: Role
    text: str = ""
    attachments: tuple[JsonObject, ...] = ()
    """Images, audio and files, as chat completions content parts."""
    reasoning: str = ""
    tool_calls: tuple[ToolCall, ...] = ()
    tool_call_id: str | None = None
    run_id: str | None = None
