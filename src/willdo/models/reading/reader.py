"""Reads one streamed reply."""

from willdo.core.errors import ModelError
from willdo.core.messages import ToolCall
from willdo.core.model import Delta, OnDelta, Reply, Request, Usage, estimate_tokens
from willdo.core.values import Json, JsonObject, as_text, new_id
from willdo.models.names import WireNames
from willdo.models.reading.circling import Circling
from willdo.models.reading.holdback import Holdback
from willdo.models.reading.label import Label
from willdo.models.reading.streamed_calls import StreamedCalls
from willdo.models.reading.text_calls import read_text_calls
from willdo.models.reading.thoughts import Thoughts


class Reader:
    def __init__(
        self,
        request: Request,
        names: WireNames,
        on_delta: OnDelta | None,
        *,
        opens_in_thought: bool,
        text_tools: bool = False,
    ) -> None:
        self.finish_reason: str | None = None
        self.thoughts = Thoughts(self._think, self._answer, self._take_back, presumed=opens_in_thought)
        self._request, self._names, self._on_delta = request, names, on_delta
        spelt = {name: tool for tool in request.tools for name in (tool.name, names.wire(tool.name))}
        # A small model may start a call as it would a sentence.
        self._tools = (
            {name.capitalize(): tool for name, tool in spelt.items()} if text_tools else {}
        ) | spelt
        self._text_tools = text_tools and bool(spelt)
        self._label = Label(expected=self._text_tools)
        self._holdback = Holdback(self._tools)
        self._calls = StreamedCalls()
        self._circling = Circling() if request.temperature == 0 else None
        self._text: list[str] = []
        self._reasoning: list[str] = []
        self._usage: JsonObject = {}
        self._refused = False

    def feed(self, chunk: JsonObject) -> None:
        if usage := chunk.get("usage"):
            self._usage = usage
        for choice in chunk.get("choices") or ():
            delta = choice.get("delta") or choice.get("message") or {}
            if thought := delta.get("reasoning_content") or delta.get("reasoning"):
                self.thoughts.presumed = False
                self._think(_words(thought))
            if content := delta.get("content") or delta.get("refusal"):
                self.thoughts.feed(_words(content))
                self._refused = self._refused or bool(delta.get("refusal"))
            for fragment in delta.get("tool_calls") or ():
                self._calls.feed(fragment)
            self.finish_reason = choice.get("finish_reason") or self.finish_reason
        if self.is_stuck:
            self.finish_reason = "length"

    @property
    def is_stuck(self) -> bool:
        """Nothing more is worth waiting for."""
        return self._circling is not None and self._circling.is_stuck

    def finish(self) -> Reply:
        if self.finish_reason == "content_filter":
            raise ModelError("The provider's content filter stopped this reply. Reword the request.")
        cut_short = self.finish_reason in ("length", "max_tokens")
        self.thoughts.finish()
        if self.thoughts.wrongly_presumed and not cut_short:
            answer, self._reasoning = "".join(self._reasoning), []
            self._answer(answer)
        self._answer(self._label.release())
        written, prose = read_text_calls(
            self._holdback.release(), self._tools, expected=self._text_tools, cut_short=cut_short
        )
        self._show(prose)
        # A server that reads calls itself may leave their text in as well.
        calls = self._calls.finish(cut_short=cut_short) or written
        text, reasoning = "".join(self._text), "".join(self._reasoning).strip()
        return Reply(
            text=text,
            reasoning=reasoning,
            tool_calls=self._named(calls),
            cut_short=cut_short,
            refused=self._refused,
        )

    def usage(self, reply: Reply, prompt_tokens: int) -> Usage:
        """As reported, or else estimated."""
        calls = "".join(call.name + as_text(call.args) for call in reply.tool_calls)
        written = "".join([*self._text, *self._reasoning, calls])
        return Usage(
            model_calls=1,
            input_tokens=self._reported("prompt_tokens") or prompt_tokens,
            output_tokens=self._reported("completion_tokens") or estimate_tokens(written),
        )

    def _reported(self, key: str) -> int:
        count = self._usage.get(key) if isinstance(self._usage, dict) else None
        return max(count, 0) if isinstance(count, int) else 0

    def _think(self, text: str) -> None:
        if text := text if self._reasoning else text.lstrip():
            self._reasoning.append(text)
            if self._on_delta:
                self._on_delta(Delta(text, is_reasoning=True))

    def _answer(self, text: str) -> None:
        self._show(self._holdback.feed(self._label.feed(text)) if self._tools else text)

    def _show(self, text: str) -> None:
        if text := text if self._text else text.lstrip():
            self._text.append(text)
            if self._circling:
                self._circling.feed(text)
            if self._on_delta:
                self._on_delta(Delta(text))

    def _take_back(self) -> None:
        thought = "".join(self._text) + self._holdback.release() + self._label.release()
        self._text, self._holdback, self._label = [], Holdback(self._tools), Label(expected=self._text_tools)
        self._think(thought)

    def _named(self, calls: list[ToolCall]) -> tuple[ToolCall, ...]:
        used = {"", *(call.id for message in self._request.messages for call in message.tool_calls)}
        named = []
        for call in calls:
            call_id = f"call_{new_id()}" if call.id in used else call.id
            used.add(call_id)
            named.append(call.model_copy(update={"id": call_id, "name": self._names.own(call.name)}))
        return tuple(named)


def _words(content: Json) -> str:
    if isinstance(content, list):
        return "".join(part.get("text") or "" for part in content)
    return content if isinstance(content, str) else ""
