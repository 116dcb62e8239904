import {
  context,
  propagation,
  ROOT_CONTEXT,
  SpanStatusCode,
  trace,
  type Context,
  type Span,
  type SpanOptions,
} from '@opentelemetry/api';

const tracer = trace.getTracer('nest-a2a');

export interface TraceOptions extends SpanOptions {
  /** Headers that carry a trace from elsewhere. They count only where no span is active. */
  carrier?: object;
}

/** Runs `work` in a span. A failure is recorded by its type alone, since messages can hold payloads. */
export function traced<T>(name: string, options: TraceOptions, work: (span: Span) => Promise<T>): Promise<T> {
  return tracer.startActiveSpan(name, options, parentOf(options.carrier), (span) => {
    if (!span.isRecording()) return work(span);
    return work(span)
      .catch((error: unknown) => {
        markFailed(span, typeOf(error));
        throw error;
      })
      .finally(() => span.end());
  });
}

export function markFailed(span: Span, type: string): void {
  span.setAttribute('error.type', type).setStatus({ code: SpanStatusCode.ERROR });
}

/** The headers that carry the active trace to another process, if there is one. */
export function traceHeaders(): Record<string, string> | undefined {
  if (!trace.getActiveSpan()) return undefined;
  const headers: Record<string, string> = {};
  propagation.inject(context.active(), headers);
  return headers;
}

/** Runs `work` outside the active trace, for what only happens to be started by it. */
export function untraced<T>(work: () => T): T {
  return context.with(ROOT_CONTEXT, work);
}

function parentOf(carrier: object | undefined): Context {
  const active = context.active();
  return carrier && !trace.getSpan(active) ? propagation.extract(active, carrier) : active;
}

function typeOf(error: unknown): string {
  if (!(error instanceof Error)) return 'unknown';
  return 'kind' in error && typeof error.kind === 'string' ? error.kind : error.name;
}
