"""AG-UI's messages in willdo's terms, and back."""

import logging
from collections.abc import Iterator, Mapping, Sequence

from ag_ui import core as ag
from pydantic import TypeAdapter

from willdo.core.errors import InvalidInput
from willdo.core.messages import Message, Part, Role, ToolCall
from willdo.core.values import Json, JsonObject, as_text
from willdo.runs.chat import ChatInput
from willdo.runs.outcome import Outcome
from willdo.server.views import OutcomeView
from willdo.tools.results import json_or_text

log = logging.getLogger(__name__)

_LONGEST_ID = 200
_UNDONE_PREFIX = "willdo-undone-"
_ROLES = ("developer", "system", "assistant", "user", "tool", "activity", "reasoning")
_PARTS = ("text", "image", "audio", "video", "document")
_PART: TypeAdapter[Part] = TypeAdapter(Part)


def what_was_said(owner: str, sent: ag.RunAgentInput) -> ChatInput:
    if not all(
        0 < len(one) <= _LONGEST_ID for one in (sent.thread_id, *(message.id for message in sent.messages))
    ):
        raise InvalidInput(f"Give the thread and each message an id of 1 to {_LONGEST_ID} characters.")
    # There is one system message and it is willdo's, so the client's own join its context.
    instructions = [
        one.content for one in sent.messages if isinstance(one, ag.SystemMessage | ag.DeveloperMessage)
    ]
    no_parameters = {"type": "object", "properties": {}}
    typed = sent.forwarded_props.get("typed") if isinstance(sent.forwarded_props, dict) else None
    return ChatInput(
        typed=typed if isinstance(typed, str) else None,
        owner=owner,
        thread_id=sent.thread_id,
        asked_as=sent.run_id,
        messages=[message for one in sent.messages if (message := _from_client(one))],
        state=sent.state if isinstance(sent.state, dict) else None,
        client_tools=tuple(
            {
                "name": tool.name,
                "description": tool.description,
                "parameters": tool.parameters
                if isinstance(tool.parameters, dict) and tool.parameters
                else no_parameters,
            }
            for tool in sent.tools or ()
        ),
        context=(*instructions, *(f"{entry.description}: {entry.value}" for entry in sent.context or ())),
    )


def without_the_unknown(body: Json) -> Json:
    """A client of another version may send roles and parts that this one lacks. They are left out."""
    if isinstance(body, dict) and "messages" in body:
        body["messages"] = _known(body["messages"], "role", _ROLES)
        for message in body["messages"] if isinstance(body["messages"], list) else ():
            if isinstance(message, dict) and "content" in message:
                message["content"] = _known(message["content"], "type", _PARTS)
    return body


def undone_message(run_id: str, outcome: Outcome) -> Message:
    """A client that knows nothing of willdo shows only messages, so undone writes and removals get one.

    It is made from the calls each time, and is not stored when a client sends it back.
    """
    return Message(id=_UNDONE_PREFIX + run_id, role=Role.ASSISTANT, text=outcome.leading(None))


def outcome_json(outcome: Outcome) -> JsonObject:
    return OutcomeView.of(outcome).model_dump(mode="json")


def to_client(
    messages: Sequence[Message], its_own: Sequence[ag.Message], outcomes: Mapping[str, Outcome]
) -> Iterator[ag.Message]:
    """A snapshot replaces what the client has, so its attachments and instructions go back as sent."""
    own = {message.id: message for message in its_own}
    yield from (one for one in its_own if isinstance(one, ag.SystemMessage | ag.DeveloperMessage))
    for message in messages:
        if message.role is Role.USER:
            kept = own.get(message.id) if message.attachments else None
            yield kept or ag.UserMessage(id=message.id, content=message.text)
        elif message.role is Role.TOOL:
            yield ag.ToolMessage(id=message.id, content=message.text, tool_call_id=message.tool_call_id or "")
        else:
            if message.reasoning:
                yield ag.ReasoningMessage(id=f"{message.id}-reasoning", content=message.reasoning)
            calls = [
                ag.ToolCall(
                    id=call.id, function=ag.FunctionCall(name=call.name, arguments=as_text(call.args))
                )
                for call in message.tool_calls
            ]
            outcome = outcomes.get(message.id)
            yield ag.AssistantMessage(
                id=message.id,
                content=message.text,
                tool_calls=calls or None,
                metadata=outcome_json(outcome) if outcome else None,
            )
            if outcome and (outcome.undone or outcome.removals) and not calls:
                undone = undone_message(message.run_id or "", outcome)
                yield ag.AssistantMessage(id=undone.id, content=undone.text)


def _known(items: Json, key: str, kinds: Sequence[str]) -> Json:
    """What is malformed stays, to be refused."""
    if not isinstance(items, list):
        return items
    named = [item.get(key) if isinstance(item, dict) else None for item in items]
    kept = [
        item for item, kind in zip(items, named, strict=True) if kind in kinds or not isinstance(kind, str)
    ]
    if len(kept) < len(items):
        log.warning("An AG-UI client sent a %s that is none of %s. It was left out.", key, ", ".join(kinds))
    return kept


def _from_client(message: ag.Message) -> Message | None:
    match message:
        case ag.UserMessage():
            text, attachments = _content(message.content)
            return Message(id=message.id, role=Role.USER, text=text, attachments=attachments)
        case ag.ToolMessage():
            said = [message.error and f"Error: {message.error}", _content(message.content)[0]]
            text = "\n".join(filter(None, said)) or "(empty)"
            return Message(id=message.id, role=Role.TOOL, text=text, tool_call_id=message.tool_call_id)
        case ag.AssistantMessage() if not message.id.startswith(_UNDONE_PREFIX):
            calls = tuple(_call(call) for call in message.tool_calls or ())
            return Message(id=message.id, role=Role.ASSISTANT, text=message.content or "", tool_calls=calls)
    return None


def _call(call: ag.ToolCall) -> ToolCall:
    args = json_or_text(call.function.arguments)
    return ToolCall(id=call.id, name=call.function.name, args=args if isinstance(args, dict) else {})


def _content(content: Json) -> tuple[str, tuple[Part, ...]]:
    if isinstance(content, str):
        return content, ()
    text = "\n".join(part.text for part in content if part.type == "text")
    return text, tuple(_attachment(part.type, part.source) for part in content if part.type != "text")


def _attachment(kind: str, source: Json) -> Part:
    field = {"data": "data", "url": "url", "file": "file_id"}[source.type]
    part = {
        "type": "file" if kind == "document" else kind,
        "media_type": source.mime_type,
        field: source.value,
    }
    return _PART.validate_python(part)
