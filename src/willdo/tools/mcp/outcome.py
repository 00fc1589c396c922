"""What came of a call to a server: its result, or which kind of failure."""

import httpx2
from mcp import types
from mcp.client.oauth import OAuthError
from mcp.shared.exceptions import ConnectionClosedError, MCPError, SessionNotFoundError

from willdo.core.calls import ToolResult
from willdo.core.errors import OutcomeUnknown, ToolError, Unavailable, WilldoError
from willdo.core.redaction import redact
from willdo.core.values import Json, as_text, shorten
from willdo.tools.failures import reported_error
from willdo.tools.mcp.elicitation import OpenCall
from willdo.tools.results import parsed

_ERROR_CHARACTERS = 2_000
_ERA_HINTS = {
    # What Python's SDK answers when a tool asks in the newer protocol's way on a connection of the older.
    "Handler returned an invalid result.": ' If it asks questions, give it "protocol": "modern" in mcp.json.'
}


def result_of(reply: types.CallToolResult) -> Json:
    """The structured content, else the text parsed as JSON, else the text.

    Where the text says more than that result, both come in a `ToolResult`.
    """
    texts = [_text(block) for block in reply.content]
    if reply.is_error:
        said = "\n".join(texts) or as_text(reply.structured_content or "It failed and did not say why.")
        raise ToolError(_safe(said))
    result = _from_texts(texts) if reply.structured_content is None else reply.structured_content
    if reply.structured_content is None:
        text = texts[0] if len(texts) == 1 and texts[0] != as_text(result) else None
        beside = None
    else:
        text = beside = None if _repeats(texts, result) else "\n".join(texts)
    if error := reported_error(result):
        raise ToolError(_safe("\n".join(filter(None, [error, beside]))))
    return ToolResult(result, text) if text else result


def failure_of(error: Exception, call: OpenCall) -> WilldoError:
    """`Unavailable` only where the server surely did not act. Any doubt is a `OutcomeUnknown`."""
    cause = _safe(describe(error)) + (f" (HTTP {call.http_status})" if (call.http_status or 0) >= 400 else "")
    if was_turned_away(error, call) and not call.questions:
        return Unavailable(f"{call.tool} could not be called: {cause}")
    is_refusal = type(error) is MCPError and error.code not in (types.CONNECTION_CLOSED, types.PARSE_ERROR)
    if is_refusal and (call.http_status or 0) < 500:
        return ToolError(cause + _ERA_HINTS.get(cause, ""))
    return OutcomeUnknown(f"{call.tool} was called and no answer came: {cause}")


def was_turned_away(error: Exception, call: OpenCall) -> bool:
    if isinstance(error, SessionNotFoundError | OAuthError) or call.http_status in (401, 403, 429):
        return True
    # A stream that broke after its first response also ends in a failure to connect, when it is resumed.
    never_connected = isinstance(error.__cause__, httpx2.ConnectError | httpx2.ConnectTimeout)
    return isinstance(error, ConnectionClosedError) and never_connected and call.http_status is None


def innermost(error: BaseException) -> BaseException:
    return innermost(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error


def describe(error: BaseException) -> str:
    error = innermost(error)
    if isinstance(error.__cause__, httpx2.ConnectError):
        error = error.__cause__
    return (str(error).rstrip(".") or type(error).__name__) + "."


def _from_texts(texts: list[str]) -> Json:
    values = [parsed(text) for text in texts]
    # Servers send a list of records as one block for each.
    is_list = len(values) > 1 and all(isinstance(value, dict) for value in values)
    return values if is_list else values[0] if len(values) == 1 else parsed("\n".join(texts))


def _repeats(texts: list[str], structured: Json) -> bool:
    """Whether the text blocks hold only the structured content, which Python's SDK may wrap as `result`."""
    values = [parsed(text) for text in texts]
    readings = [_from_texts(texts), "\n".join(texts), texts, values]
    return not any(map(str.strip, texts)) or any(structured in (one, {"result": one}) for one in readings)


def _text(block: types.ContentBlock) -> str:
    match block:
        case types.TextContent():
            return block.text
        case types.EmbeddedResource(resource=types.TextResourceContents() as resource):
            return resource.text
        case types.EmbeddedResource():
            return f"[{block.resource.uri}: not text]"
        case types.ResourceLink():
            return f"[{block.name}: {block.uri}]"
    return f"[{block.mime_type}: not text]"


def _safe(message: str) -> str:
    return shorten(redact(message), _ERROR_CHARACTERS)
