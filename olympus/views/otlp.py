"""Writes spans as an OTLP JSON-lines file."""

import io
from collections.abc import Sequence

from opentelemetry.exporter.otlp.json.file.trace_exporter import FileSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, SpanContext, Status, StatusCode, TraceFlags

from olympus import __version__
from olympus.views.spans import Span


def as_otlp(trace: int, spans: Sequence[Span]) -> bytes:
    """Without a tracer, whose sampling and limits the user's OTEL_* variables would set."""
    resource = Resource({"service.name": "olympus", "service.version": __version__})
    scope = InstrumentationScope("olympus", __version__)

    def context(span: int) -> SpanContext:
        return SpanContext(trace, span, is_remote=False, trace_flags=TraceFlags(TraceFlags.SAMPLED))

    readable = [
        ReadableSpan(
            span.name,
            context(span.id),
            context(span.parent) if span.parent else None,
            resource,
            span.attributes | ({"error.type": span.error} if span.error else {}),
            [Event(name, attributes, _nanoseconds(at)) for at, name, attributes in span.events],
            [Link(context(other), {"olympus.link": kind}) for other, kind in span.links],
            status=Status(StatusCode.ERROR if span.error else StatusCode.UNSET),
            start_time=_nanoseconds(span.start),
            end_time=_nanoseconds(span.end or span.start),
            instrumentation_scope=scope,
        )
        for span in spans
    ]
    text = io.StringIO()
    FileSpanExporter(stream=text).export(readable)
    return text.getvalue().encode()


def _nanoseconds(seconds: float) -> int:
    return round(seconds * 1e6) * 1000
