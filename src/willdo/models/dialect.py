"""How an endpoint wants to be spoken to, and what its refusals teach about that."""

import re
from dataclasses import dataclass, replace

from willdo.core.values import JsonObject

_OPTIONAL = ("stream_options", "chat_template_kwargs", "reasoning_effort", "temperature")
_LENGTH_LIMITS = ("max_tokens", "max_completion_tokens")
_NO_SUPPORT = (
    r"(not support|unsupported|n't support|not (enabled|allowed|permitted)|only supported|unknown|unrecogni)"
)
_TOOLS = r"\b(tools|tool.(call|use)\w*|function.call\w*)\b(?![\[.]\d)"
_NO_TOOLS = rf"{_NO_SUPPORT}.{{0,60}}{_TOOLS}|{_TOOLS}.{{0,60}}{_NO_SUPPORT}"
_LESSONS = {
    "strict_turns": r"must alternate|alternate between|unexpected role|with a length of 9",
    "no_system": r"system (role|messages?|prompts?) (is |are )?not supported|instruction is not enabled",
    "no_attachments": rf"(image|audio|multimodal|vision).{{0,60}}{_NO_SUPPORT}|not a multimodal|"
    rf"{_NO_SUPPORT}.{{0,60}}(image|audio|multimodal|vision)|support image input",
    "echo_reasoning": r"missing.{0,20}reasoning_content|reasoning_content.{0,60}(missing|passed back)",
    "signed_calls": r"missing a thought_signature",
}
_OVERFLOW = (
    r"exceed_context_size|context_length_exceeded|context (length|size|window)|maximum model length|"
    r"(prompt|input) is too long|input token count.{0,30}exceeds"
)
_STATED_WINDOW = (
    r"n_ctx\W+(\d+)|(?:context (?:length|size|window)|model length)(?: is| of)?(?: only)?\W+(\d[\d,]*)|"
    r"> (\d+) maximum|tokens allowed\W+(\d+)"
)


@dataclass(frozen=True)
class Dialect:
    rejected: frozenset[str] = frozenset()
    """Parameters to leave out."""
    text_tools: bool = False
    strict_turns: bool = False
    """Roles must alternate, starting with the user's, and a call's id is nine letters and digits."""
    no_system: bool = False
    no_attachments: bool = False
    echo_reasoning: bool = False
    """The reasoning that led to a call must be sent back with it."""
    signed_calls: bool = False
    """Gemini wants a signature on each earlier call, or else its word for having none."""
    temperature: float | None = None
    """For a request that states none."""


def adapted(dialect: Dialect, sent: JsonObject, status: int, complaint: str) -> Dialect:
    """The dialect to try after a refusal. It is the same one if the refusal teaches nothing."""
    complaint = complaint.lower()
    bad_request = status in (400, 422)
    if bad_request and (
        named := {key for key in _OPTIONAL + _LENGTH_LIMITS if key in sent and key in complaint}
    ):
        return replace(dialect, rejected=dialect.rejected | named)
    for lesson, pattern in _LESSONS.items():
        if not getattr(dialect, lesson) and re.search(pattern, complaint):
            return replace(dialect, **{lesson: True})  # type: ignore[arg-type]
    if "tools" in sent and re.search(f"{_NO_TOOLS}|--jinja|--enable-auto-tool|support tool use", complaint):
        return replace(dialect, text_tools=True)
    if bad_request and re.search(
        rf"({_NO_SUPPORT}\w*|extra|unexpected) (request )?(param|field|arg|input)", complaint
    ):
        return replace(dialect, rejected=dialect.rejected | set(_OPTIONAL))
    if bad_request and any(isinstance(message["content"], list) for message in sent["messages"]):
        return replace(dialect, no_attachments=True)
    return dialect


def is_overflow(complaint: str) -> bool:
    return re.search(_OVERFLOW, complaint.lower()) is not None


def stated_window(complaint: str) -> int | None:
    found = re.search(_STATED_WINDOW, complaint.lower())
    return int(found[found.lastindex or 0].replace(",", "")) if found else None
