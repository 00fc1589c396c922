"""OpenTelemetry spans for runs, model calls and tool calls."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor
from opentelemetry.trace import SpanKind, StatusCode

from willdo import __version__
from willdo.core.telemetry import ERROR, OPERATION, Observers
from willdo.core.values import JsonObject

_SUBJECTS = ("gen_ai.tool.name", "gen_ai.agent.name", "gen_ai.request.model")


@asynccontextmanager
async def tracing(observers: Observers, url: str) -> AsyncIterator[None]:
    provider = TracerProvider(
        resource=Resource.create({"service.name": "willdo", "service.version": __version__})
    )
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter(url)))
    tracer = provider.get_tracer("willdo")

    @contextmanager
    def span(attributes: JsonObject) -> Iterator[None]:
        operation = attributes[OPERATION]
        kind = SpanKind.CLIENT if operation == "chat" else SpanKind.INTERNAL
        # An exception's message could quote the person, so only its class is kept.
        with tracer.start_as_current_span(
            operation, kind=kind, record_exception=False, set_status_on_exception=False
        ) as current:
            try:
                yield
            finally:
                current.update_name(
                    " ".join([operation, *(attributes[key] for key in _SUBJECTS if key in attributes)])
                )
                current.set_attributes({key: value for key, value in attributes.items() if value is not None})
                current.set_status(StatusCode.ERROR if ERROR in attributes else StatusCode.UNSET)

    observers.append(span)
    try:
        yield
    finally:
        await asyncio.to_thread(provider.shutdown)
