"""AG-UI's messages and resumes in willdo's terms, and back."""

from collections.abc import Iterator, Sequence

from ag_ui import core as ag

from willdo.core.calls import Answer, QuestionKind
from willdo.core.errors import InvalidInput
from willdo.core.messages import Message, Role, ToolCall
from willdo.core.values import Json, JsonObject, as_text
from willdo.runs.chat import Said
from willdo.store.questions import Question
from willdo.tools.results import parsed

_LONGEST_ID = 200


def what_was_said(owner: str, sent: ag.RunAgentInput) -> Said:
    if not all(
        0 < len(one) <= _LONGEST_ID for one in (sent.thread_id, *(message.id for message in sent.messages))
    ):
        raise InvalidInput(f"Give the thread and each message an id of 1 to {_LONGEST_ID} characters.")
    # There is one system message and it is willdo's, so the client's own join its context.
    instructions = [
        one.content for one in sent.messages if isinstance(one, ag.SystemMessage | ag.DeveloperMessage)
    ]
    no_parameters = {"type": "object", "properties": {}}
    return Said(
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


def answer_in(resume: ag.ResumeEntry, question: Question) -> Answer:
    payload = resume.payload
    if resume.status == "cancelled":
        return Answer(approved=False)
    if not isinstance(payload, dict):
        return (
            Answer(approved=payload)
            if isinstance(payload, bool)
            else Answer(text=payload and as_text(payload))
        )
    if question.kind is QuestionKind.ELICITATION and not payload.keys() & {"approved", "editedArgs"}:
        return Answer(approved=True, args=payload)
    approved, args = payload.get("approved"), payload.get("editedArgs")
    if not isinstance(approved, bool | None) or not isinstance(args, dict | None):
        raise InvalidInput("In a resume, `approved` is true or false, and `editedArgs` is an object.")
    text = payload.get("text") or payload.get("reason")
    return Answer(
        text=as_text(text) if text else None,
        approved=approved,
        args=args,
        always=payload.get("always") is True,
    )


def to_client(messages: Sequence[Message], its_own: Sequence[ag.Message]) -> Iterator[ag.Message]:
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
            yield ag.AssistantMessage(id=message.id, content=message.text, tool_calls=calls or None)


def _from_client(message: ag.Message) -> Message | None:
    match message:
        case ag.UserMessage():
            text, attachments = _content(message.content)
            return Message(id=message.id, role=Role.USER, text=text, attachments=attachments)
        case ag.ToolMessage():
            text = _content(message.content)[0] or message.error or "(empty)"
            return Message(id=message.id, role=Role.TOOL, text=text, tool_call_id=message.tool_call_id)
        case ag.AssistantMessage():
            calls = tuple(_call(call) for call in message.tool_calls or ())
            return Message(id=message.id, role=Role.ASSISTANT, text=message.content or "", tool_calls=calls)
    return None


def _call(call: ag.ToolCall) -> ToolCall:
    args = parsed(call.function.arguments)
    return ToolCall(id=call.id, name=call.function.name, args=args if isinstance(args, dict) else {})


def _content(content: Json) -> tuple[str, tuple[JsonObject, ...]]:
    if isinstance(content, str):
        return content, ()
    text = "\n".join(part.text for part in content if part.type == "text")
    return text, tuple(_attachment(part.type, part.source) for part in content if part.type != "text")


def _attachment(kind: str, source: Json) -> JsonObject:
    """As a chat completions content part. willdo fetches no address itself."""
    if source.type == "file":
        return {"type": "file", "file": {"file_id": source.value}}
    address = f"data:{source.mime_type};base64,{source.value}" if source.type == "data" else source.value
    if kind in ("image", "video"):
        return {"type": f"{kind}_url", f"{kind}_url": {"url": address}}
    if source.type == "url":
        return {"type": "text", "text": f"[Attached {kind}: {address}]"}
    if kind == "audio":
        sound = {"data": source.value, "format": "wav" if "wav" in source.mime_type else "mp3"}
        return {"type": "input_audio", "input_audio": sound}
    return {"type": "file", "file": {"filename": "document", "file_data": address}}
