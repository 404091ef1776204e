"""Sends spans to an OTLP collector with the SDK, which reads the standard variables. Slow to import."""

import os
from collections.abc import Sequence
from importlib.metadata import entry_points

from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import Event, ReadableSpan
from opentelemetry.sdk.trace.export import SpanExporter, SpanExportResult
from opentelemetry.sdk.util.instrumentation import InstrumentationScope
from opentelemetry.trace import Link, SpanContext, Status, StatusCode, TraceFlags

from olympus import __version__
from olympus.core.errors import UsageError
from olympus.views.traces.otlp import SERVICE
from olympus.views.traces.trace import Span, nanoseconds

_BATCH = 512


class Collector:
    """An OTLP collector that spans are sent to."""

    def __init__(self) -> None:
        protocol = os.environ.get("OTEL_EXPORTER_OTLP_TRACES_PROTOCOL") or os.environ.get("OTEL_EXPORTER_OTLP_PROTOCOL")
        transport = "grpc" if (protocol or "").strip() == "grpc" else "http"
        if not (found := entry_points(group="opentelemetry_traces_exporter", name=f"otlp_proto_{transport}")):
            raise UsageError(f"OTLP over {transport} needs the package opentelemetry-exporter-otlp-proto-{transport}.")
        self._exporter: SpanExporter = next(iter(found)).load()()
        detected = Resource.create()
        named = not str(detected.attributes["service.name"]).startswith("unknown_service")
        self._resource = Resource(SERVICE).merge(detected) if named else detected.merge(Resource(SERVICE))

    def send(self, trace: int, spans: Sequence[Span]) -> bool:
        """Whether the collector took them all."""
        batches = (spans[first : first + _BATCH] for first in range(0, len(spans), _BATCH))
        results = (self._exporter.export([self._readable(trace, span) for span in batch]) for batch in batches)
        return all(result is SpanExportResult.SUCCESS for result in results)

    def close(self) -> None:
        self._exporter.shutdown()

    def _readable(self, trace: int, span: Span) -> ReadableSpan:
        """Converts a span for the SDK, without a tracer, which would choose its own ids."""

        def context(number: int) -> SpanContext:
            return SpanContext(trace, number, is_remote=False, trace_flags=TraceFlags(TraceFlags.SAMPLED))

        return ReadableSpan(
            span.name,
            context(span.id),
            context(span.parent) if span.parent else None,
            self._resource,
            span.attributes | ({"error.type": span.error} if span.error else {}),
            [Event(name, attributes, nanoseconds(at)) for at, name, attributes in span.marks],
            [Link(context(other), {"olympus.link": kind}) for other, kind in span.links],
            status=Status(StatusCode.ERROR if span.error else StatusCode.UNSET),
            start_time=nanoseconds(span.start),
            end_time=nanoseconds(span.end),
            instrumentation_scope=InstrumentationScope("olympus", __version__),
        )
