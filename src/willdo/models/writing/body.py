"""The one place where messages take the provider's form."""

import json
from dataclasses import dataclass

from willdo.core.messages import Message, Role
from willdo.core.model import Request, ToolSpec, estimate_tokens
from willdo.core.prompts import Prompts
from willdo.core.values import Json, JsonObject, as_text
from willdo.models.dialect import Dialect
from willdo.models.names import WireNames
from willdo.models.writing.fitting import fitted, tokens
from willdo.models.writing.history import alternating, repaired
from willdo.models.writing.text_tools import as_plain_text, labelled, with_tools

_REPLY_TOKENS = 2048
# A reply's first word decides whether a tool is called, and at a server's usual 0.8 that is a lottery.
STEADY = 0.2
_UNSEEN = "[An attachment was left out here: this model cannot read it.]"
_UNSIGNED = "skip_thought_signature_validator"
# Hosted providers refuse the whole request for one of these at a schema's top. A call is still held to them.
_NOT_AT_THE_TOP = ("anyOf", "oneOf", "allOf", "enum", "not")


@dataclass(frozen=True)
class Body:
    json: JsonObject
    tokens: int
    """An estimate of the prompt's size."""


def write_body(
    request: Request, names: WireNames, dialect: Dialect, window: int | None, prompts: Prompts
) -> Body:
    system, tools = request.system, [_tool(tool, names) for tool in request.tools]
    messages = repaired(request.messages, short_ids=dialect.strict_turns)
    limit, temperature = request.max_tokens, request.temperature
    examples: list[Message] = []
    if tools and dialect.text_tools:
        system, examples = with_tools(request, names, prompts)
        tools, messages = [], [*map(labelled, messages)]
        temperature = STEADY if temperature is None and not request.thinking else temperature
    fixed = estimate_tokens(system + (as_text(tools) if tools else "")) + tokens(examples)
    if window:
        kept_for_reply = min(limit or _REPLY_TOKENS, window // 4)
        messages = fitted(messages, window - kept_for_reply - fixed)
        limit = limit and min(limit, max(kept_for_reply, window - fixed - tokens(messages)))
    body = {
        "messages": _conversation(system, examples + messages, names, dialect),
        "tools": tools or None,
        "stream": True,
        "stream_options": {"include_usage": True},
        "temperature": dialect.temperature if temperature is None else temperature,
        "max_completion_tokens" if "max_tokens" in dialect.rejected else "max_tokens": limit,
        "chat_template_kwargs": {"enable_thinking": request.thinking},
        "reasoning_effort": None if request.thinking else "none",
    }
    sent = {key: value for key, value in body.items() if value is not None and key not in dialect.rejected}
    return Body(sent, fixed + tokens(messages))


def _conversation(
    system: str, messages: list[Message], names: WireNames, dialect: Dialect
) -> list[JsonObject]:
    if dialect.text_tools:
        messages = as_plain_text(messages, names)
    if system and dialect.no_system:
        system, messages = "", [Message(role=Role.USER, text=system), *messages]
    if dialect.strict_turns or dialect.text_tools or dialect.no_system:
        messages = alternating(messages)
    opening = [{"role": "system", "content": system}] if system else []
    return opening + [_message(message, names, dialect) for message in messages]


def _message(message: Message, names: WireNames, dialect: Dialect) -> JsonObject:
    sent = {"role": message.role.value, "content": _content(message, dialect)}
    if message.role is Role.TOOL:
        sent["tool_call_id"] = message.tool_call_id
    if message.tool_calls:
        sent["tool_calls"] = [
            {
                "id": call.id,
                "type": "function",
                "function": {
                    "name": names.wire(call.name),
                    "arguments": json.dumps(call.args, ensure_ascii=False),
                },
            }
            for call in message.tool_calls
        ]
        if dialect.signed_calls:
            sent["tool_calls"][0]["extra_content"] = {"google": {"thought_signature": _UNSIGNED}}
        if dialect.echo_reasoning:
            sent["reasoning_content"] = message.reasoning
    return sent


def _content(message: Message, dialect: Dialect) -> Json:
    if not message.attachments:
        return message.text or (None if message.tool_calls else "(empty)")
    if dialect.no_attachments or message.role is not Role.USER:
        return f"{message.text}\n{_UNSEEN}".lstrip()
    words = [{"type": "text", "text": message.text}] if message.text else []
    return [*words, *message.attachments]


def _tool(tool: ToolSpec, names: WireNames) -> JsonObject:
    schema = {key: value for key, value in tool.parameters.items() if key not in _NOT_AT_THE_TOP}
    parameters = {"type": "object", "properties": {}} | schema
    function = {"name": names.wire(tool.name), "description": tool.description, "parameters": parameters}
    return {"type": "function", "function": function}
