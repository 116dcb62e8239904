import { types } from 'node:util';
import { parsedIfJson } from '../../wire/json.js';
import type { ModelParams, StreamPart } from './language-model.js';

export type Finish = Extract<StreamPart, { type: 'finish' }>;

/** A model's answer as it is stored: the parts of its stream, of which the last may have the digest of the prompt, and a call its `fields`. */
export type AnswerRecord = (StreamPart & { prompt?: string })[];

/** What a tool call came to. Stored as a step's result. An error is for the model to read. */
export type ToolOutcome = ({ output?: unknown; error?: undefined } | { error: string }) & {
  isUncertain?: boolean;
};

type Assistant = Extract<ModelParams['prompt'][number], { role: 'assistant' }>;

/** Joins the pieces of a text, and leaves out what only repeats other parts. */
export function addTo(record: AnswerRecord, part: AnswerRecord[number]): void {
  if (part.type === 'raw' || part.type.startsWith('tool-input-')) return;
  const last = record.at(-1);
  if ('delta' in part && last?.type === part.type && 'delta' in last && last.id === part.id) {
    last.delta += part.delta;
    if (part.providerMetadata) last.providerMetadata = part.providerMetadata;
  } else {
    record.push(jsonOf(part) as StreamPart);
  }
}

/** A replacer for the values of which `JSON.stringify` makes nothing that a model can read. */
export function asJson(this: Record<string, unknown>, key: string, value: unknown): unknown {
  const given = this[key];
  if (ArrayBuffer.isView(given))
    return Buffer.from(given.buffer, given.byteOffset, given.byteLength).toString('base64');
  if (types.isArrayBuffer(given)) return Buffer.from(given).toString('base64');
  if (types.isSet(given) || types.isMap(given)) return [...given];
  return typeof given === 'bigint' ? String(given) : value;
}

export function revived(part: StreamPart): StreamPart {
  return part.type === 'response-metadata' && part.timestamp
    ? { ...part, timestamp: new Date(part.timestamp) }
    : part;
}

/** The text, without any summary that the provider made of the conversation. */
export function textIn(record: AnswerRecord): string {
  return asMessage(record)
    .content.map((part) => (part.type === 'text' && !isSummary(part.providerOptions) ? part.text : ''))
    .join('');
}

export function isSummary(metadata: Record<string, Record<string, unknown>> | undefined): boolean {
  return metadata?.anthropic?.type === 'compaction';
}

/** The answer so far, as the provider wants it back. */
export function asMessage(record: AnswerRecord): Assistant {
  const content: Assistant['content'] = [];
  const open = new Map<string, Extract<Assistant['content'][number], { text: string }>>();
  for (const part of record) {
    const providerOptions = 'providerMetadata' in part ? part.providerMetadata : undefined;
    const [type, stage] = part.type.split('-');
    if ((type === 'text' || type === 'reasoning') && 'id' in part) {
      const key = `${type} ${part.id}`;
      if (stage === 'start') content.push(open.set(key, { type, text: '' }).get(key)!);
      const block = open.get(key);
      if (block && 'delta' in part) block.text += part.delta;
      if (block && providerOptions) block.providerOptions = providerOptions;
    } else if (part.type === 'tool-call') {
      const { toolCallId, toolName, providerExecuted } = part;
      const input = parsedIfJson(part.input || '{}');
      content.push({ type: part.type, toolCallId, toolName, input, providerExecuted, providerOptions });
    } else if (part.type === 'tool-result') {
      const { toolCallId, toolName, isError, result: value } = part;
      const output = { type: isError ? 'error-json' : 'json', value } as const;
      content.push({ type: part.type, toolCallId, toolName, output, providerOptions });
    }
  }
  return { role: 'assistant', content: content.filter((part) => part.type !== 'text' || part.text) };
}

/** The tokens of two requests together. */
export function sumOf<T>(usage: T, earlier: T | undefined): T {
  if (typeof usage === 'number') return (usage + Number(earlier ?? 0)) as T;
  if (typeof usage !== 'object' || !usage || !earlier || Array.isArray(usage)) return usage;
  const sums = Object.entries(usage).map(([key, value]) => [key, sumOf(value, earlier[key as keyof T])]);
  return Object.fromEntries(sums) as T;
}

/** A copy of the value as JSON holds it. */
export function jsonOf(value: unknown): unknown {
  return JSON.parse(JSON.stringify(value, asJson) ?? 'null');
}
