import { SpanKind, type Span } from '@opentelemetry/api';
import { gateway, wrapLanguageModel, type LanguageModel, type LanguageModelMiddleware } from 'ai';
import { traced } from '../../platform/telemetry/spans.js';
import { TaskFailedException } from '../../tasks/exceptions.js';

/** The SDK's types for these are named for its major version. */
export type Model = ReturnType<typeof wrapLanguageModel>;
export type ModelParams = Parameters<Model['doStream']>[0];
export type ModelStream = Awaited<ReturnType<Model['doStream']>>;
export type StreamPart = ModelStream['stream'] extends ReadableStream<infer Part> ? Part : never;

/** OpenTelemetry's names for providers, where they are not the SDK's. */
const PROVIDERS = Object.entries({
  'google.vertex': 'gcp.vertex_ai',
  google: 'gcp.gemini',
  'amazon-bedrock': 'aws.bedrock',
  azure: 'azure.ai.openai',
  mistral: 'mistral_ai',
  xai: 'x_ai',
});

/** A model that goes through `middleware`. A string names one of the SDK's default provider. */
export function wrapped(model: LanguageModel, middleware: LanguageModelMiddleware): Model {
  const named =
    typeof model === 'string' && (globalThis.AI_SDK_DEFAULT_PROVIDER ?? gateway).languageModel(model);
  return wrapLanguageModel({ model: (named || model) as Model, middleware });
}

/** Runs one request to a model in a span, by OpenTelemetry's conventions for generative AI. */
export function tracedChat<T>(
  { provider, modelId }: Model,
  conversationId: string | undefined,
  work: (span: Span) => Promise<T>,
): Promise<T> {
  const attributes = {
    'gen_ai.operation.name': 'chat',
    'gen_ai.provider.name':
      PROVIDERS.find(([prefix]) => provider.startsWith(prefix))?.[1] ?? provider.split('.')[0],
    'gen_ai.request.model': modelId,
    'gen_ai.conversation.id': conversationId,
  };
  return traced(`chat ${modelId}`, { kind: SpanKind.CLIENT, attributes }, work);
}

export function noteResponse(span: Span, { id, modelId }: { id?: string; modelId?: string } = {}): void {
  span.setAttributes({ 'gen_ai.response.id': id, 'gen_ai.response.model': modelId });
}

export function noteUsage(
  span: Span,
  { usage, finishReason }: Pick<Extract<StreamPart, { type: 'finish' }>, 'usage' | 'finishReason'>,
): void {
  span.setAttributes({
    'gen_ai.response.finish_reasons': [finishReason.raw ?? finishReason.unified],
    'gen_ai.usage.input_tokens': usage.inputTokens.total,
    'gen_ai.usage.cache_read.input_tokens': usage.inputTokens.cacheRead,
    'gen_ai.usage.output_tokens': usage.outputTokens.total,
    'gen_ai.usage.reasoning.output_tokens': usage.outputTokens.reasoning,
  });
}

/** Anthropic's reasons for a turn that is to be sent back so that it goes on. The SDK calls the first a stop. */
const PAUSES = ['pause_turn', 'compaction'];
/** How OpenAI-compatible servers say "stop" in words that the SDK does not know. */
const OTHER_STOPS = ['eos', 'eos_token', 'end_turn', 'stop_sequence', 'stop', 'tool_calls', 'tool_use'];

/**
 * Whether a model's answer is whole, or paused and waiting to be continued. Any other ending throws, an unknown
 * one too, so that half an answer cannot pass for a whole one.
 */
export function endingOf(reason: { unified: string; raw?: string } | undefined): 'whole' | 'paused' {
  const { unified, raw } = reason ?? {};
  if (unified === 'length')
    throw new TaskFailedException("The model's answer was cut off at its token limit.");
  if (unified === 'content-filter') throw new TaskFailedException('The model declined to answer.');
  if (raw && PAUSES.includes(raw)) return 'paused';
  if (unified === 'stop' || unified === 'tool-calls') return 'whole';
  if (unified === 'other' && raw && OTHER_STOPS.includes(raw.toLowerCase())) return 'whole';
  throw new Error(`The model's answer broke off (${raw ?? 'it gave no reason'}).`);
}
