"""One model at one endpoint: sends a request, and learns from each refusal how to send it better."""

from dataclasses import replace

from willdo.core.clock import Clock
from willdo.core.errors import ModelError, ModelUnavailable
from willdo.core.model import Reply, Request, Usage
from willdo.core.prompts import Prompts
from willdo.models.abilities import Server
from willdo.models.breaker import Breaker
from willdo.models.dialect import Dialect, adapted, is_overflow, stated_window
from willdo.models.endpoint import Endpoint
from willdo.models.faults import Refusal, Unreachable, explain
from willdo.models.names import WireNames
from willdo.models.reading.reader import Reader
from willdo.models.reading.relay import Relay
from willdo.models.tiers import OPENAI_URL, Target
from willdo.models.transport import Transport
from willdo.models.writing.body import STEADY, Body, write_body

_SMALLEST_GUESSED_WINDOW = 2048
_MOST_ADAPTATIONS = 12
# Given none, Ollama's chat completions route takes 1.0, whatever the model's own default is.
_OLLAMA_TEMPERATURE = 0.6


class Client:
    def __init__(
        self, target: Target, endpoint: Endpoint, transport: Transport, prompts: Prompts, clock: Clock
    ) -> None:
        self.target, self.endpoint = target, endpoint
        self.breaker = Breaker(clock)
        self._transport, self._prompts, self._clock = transport, prompts, clock
        self._dialect = Dialect()
        self._overflowed_at: int | None = None
        self._opens_in_thought = {True: False, False: False}
        """By whether thinking is asked for."""

    async def reply(self, request: Request, relay: Relay | None) -> Reply:
        """A reply that is empty or breaks off gets one more try."""
        await self.endpoint.learn()
        spent = Usage()
        for _ in range(2):
            reply, finished = await self._accepted(request, relay)
            spent = self._added(spent, reply.usage)
            if finished and (reply.text or reply.tool_calls or (request.reads_reasoning and reply.reasoning)):
                self.endpoint.replied()
                return reply.model_copy(update={"usage": spent, "model": self.model})
            if reply.cut_short:
                raise ModelError(
                    f"{self.model} ran out of room before it began to answer. Ask for less at once."
                )
        fault = "gave an empty reply" if finished else "broke off its reply"
        raise ModelError(
            f"{self.model} {fault}, and a second try was no better. Try again, or choose another model."
        )

    @property
    def model(self) -> str | None:
        return self.endpoint.model if self.target.settings.base_url else self.target.settings.local

    @property
    def window(self) -> int | None:
        stated = self.target.settings.window or self.endpoint.abilities.window
        return min(filter(None, (stated, self._overflowed_at)), default=None)

    @property
    def native_tools(self) -> bool:
        if (choice := self.target.settings.tool_calls) != "auto":
            return choice == "native"
        return not self._dialect.text_tools and self.endpoint.abilities.native_tools is not False

    async def _accepted(self, request: Request, relay: Relay | None) -> tuple[Reply, bool]:
        """What a refusal suggests is remembered only once a request that follows it is accepted."""
        names, dialect, window = WireNames.of(request), self._starting_dialect(), self.window
        refused: Body | None = None
        failure: ModelError | None = None
        for _ in range(_MOST_ADAPTATIONS):
            body = write_body(request, names, dialect, window, self._prompts)
            # The estimate errs high, so only the endpoint can refuse what is close.
            if self.window and body.tokens > 2 * self.window:
                raise self._too_long()
            if body == refused:
                break
            try:
                return await self._send(request, names, body, dialect, relay, remember=bool(refused))
            except Refusal as refusal:
                refused, failure = body, explain(refusal, self.target, self._clock())
                if refusal.status in (401, 403, 429):
                    break
                if is_overflow(refusal.body):
                    window, failure = self._smaller_window(refusal, body, window), self._too_long()
                else:
                    dialect = self._allowed(adapted(dialect, body.json, refusal.status, refusal.body))
        assert failure
        raise failure

    async def _send(
        self,
        request: Request,
        names: WireNames,
        body: Body,
        dialect: Dialect,
        relay: Relay | None,
        *,
        remember: bool,
    ) -> tuple[Reply, bool]:
        settings = self.target.settings
        silence = settings.timeout or (300 if settings.base_url else 900)
        # llama.cpp at times drops a connection that is used again straight after a stream.
        reuse = self.endpoint.abilities.server is not Server.LLAMA_CPP
        presumed = self._opens_in_thought[request.thinking]
        reader = Reader(request, names, relay, opens_in_thought=presumed, text_tools=dialect.text_tools)
        if relay:
            relay.new_try()
        try:
            async with self.endpoint.address() as address:
                sent = {"model": self.endpoint.model, **body.json}
                await self._transport.stream(address, sent, reader, silence=silence, reuse=reuse)
        except Unreachable as fault:
            raise explain(fault, self.target, self._clock()) from None
        except TimeoutError:
            mend = "Try again, or raise `timeout` in the model's settings."
            raise ModelUnavailable(
                f"{self.model} said nothing for {silence:g} seconds. {mend}", retry_now=False
            ) from None
        reply = reader.finish()
        if remember:
            # One attachment that could not be read says nothing of the next.
            self._dialect = replace(dialect, no_attachments=False)
        if finished := reader.finish_reason is not None:
            self._opens_in_thought[request.thinking] = reader.thoughts.opened_unseen
        return reply.model_copy(
            update={"usage": reader.usage(reply, body.tokens), "left_out_attachments": dialect.no_attachments}
        ), finished

    def _starting_dialect(self) -> Dialect:
        """Ollama has a switch of its own for thinking, and OpenAI has neither."""
        abilities = self.endpoint.abilities
        is_ollama = abilities.server is Server.OLLAMA
        foreign = {"chat_template_kwargs" if is_ollama else "reasoning_effort"}
        if self.target.endpoint == OPENAI_URL:
            foreign |= {"chat_template_kwargs", "max_tokens"}
        usual_temperature = _OLLAMA_TEMPERATURE if is_ollama else None
        return replace(
            self._dialect,
            rejected=self._dialect.rejected | foreign,
            text_tools=not self.native_tools,
            temperature=STEADY if abilities.is_plain else usual_temperature,
        )

    def _allowed(self, dialect: Dialect) -> Dialect:
        return replace(dialect, text_tools=False) if self.target.settings.tool_calls == "native" else dialect

    def _smaller_window(self, refusal: Refusal, body: Body, tried: int | None) -> int:
        """The window to fit next. Where the true one was tried, the estimate was low for this text."""
        stated, smaller = stated_window(refusal.body), min(tried or body.tokens, body.tokens) * 3 // 4
        if stated or not (self.target.settings.window or self.endpoint.abilities.window):
            self._overflowed_at = stated or max(smaller, _SMALLEST_GUESSED_WINDOW)
        return (
            stated if stated and (not tried or stated < tried) and body.tokens > stated * 3 // 4 else smaller
        )

    def _too_long(self) -> ModelError:
        return ModelError(
            f"This request does not fit the window of {self.model}, about {self.window} tokens. "
            "Send less at once, or give the model a larger one and set `window` in its settings."
        )

    def _added(self, spent: Usage, more: Usage) -> Usage:
        read, written = spent.input_tokens + more.input_tokens, spent.output_tokens + more.output_tokens
        cost = (read * self.target.settings.input_price + written * self.target.settings.output_price) / 1e6
        return Usage(model_calls=spent.model_calls + 1, input_tokens=read, output_tokens=written, cost=cost)
