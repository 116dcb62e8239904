import type { JsonObject, JsonValue } from '../../wire/json.js';
import { isWaiting } from '../../wire/states.js';
import type { SendResponse } from '../../wire/types.js';
import type { Entry, StatusEntry } from './entries.js';
import { keyOf, namesOf, parentOf, stepLabel } from './keys.js';
import type { Question } from './messages.js';
import type { EndedEntry, StoredError, WatchedChild } from './work.js';

// Entries are never rewritten in the store. Those of format 1 become today's here, one for one, as they are read.

interface Failure {
  name: string;
  message: string;
  data?: JsonValue;
  httpStatus?: number;
}

type StepTimes = { key: string; startedAt?: number; at?: number };

type Format1Entry =
  | ({ type: 'step'; result?: JsonValue } & StepTimes)
  | ({ type: 'step-failed'; failure: Failure; retryAt?: number; cutShort?: boolean } & StepTimes)
  | { type: 'step-begun'; key: string; at: number }
  | { type: 'went-on' }
  | { type: 'wait'; key: string; at: number; until?: number }
  | { type: 'wait-over'; key: string; event?: number };

/** A stored entry, in today's format. */
export function readEntry(text: string): Entry {
  const entry = JSON.parse(text) as Entry | Format1Entry;
  switch (entry.type) {
    case 'status':
      return withTrueQuestion(entry);
    case 'inherited':
      if (entry.entry.type === 'status') withTrueQuestion(entry.entry);
      return entry;
    case 'step': {
      const { key, startedAt, at, result: value } = entry;
      return ofRunAgent({ type: 'ended', key, startedAt, at, value, ...stepOrChild(key, value) });
    }
    case 'step-failed': {
      const { key, startedAt, at, retryAt, failure, cutShort: uncertain } = entry;
      const interrupted = uncertain && retryAt === undefined && failure.name !== 'TimeoutError';
      const outcome = { error: errorOf(failure), retryAt, uncertain, interrupted };
      return { type: 'ended', key, startedAt, at, ...outcome, ...stepOrChild(key) };
    }
    case 'step-begun':
      return { type: 'begun', kind: 'step', key: entry.key, at: entry.at, undo: true };
    // It said that some step began after a failure, and not which.
    case 'went-on':
      return { type: 'begun', kind: 'step', key: keyOf(stepLabel('a later step'), 0), dropped: true };
    case 'wait':
      return { ...entry, type: 'begun', kind: waitKind(entry.key), checked: true };
    case 'wait-over': {
      const kind = waitKind(entry.key);
      return { ...entry, type: 'ended', kind, failed: kind === 'event' && entry.event === undefined };
    }
    case 'suspended': {
      const { waits } = entry as { waits?: { key: string; child?: WatchedChild }[] };
      const children = waits?.flatMap(({ key, child }) => (child ? [[key, child] as const] : []));
      return children ? { type: 'suspended', children: Object.fromEntries(children) } : entry;
    }
    default:
      return entry;
  }
}

/** While input awaited a yes, any question was stored as an `ask`, with its true kind and schema in `really`. */
function withTrueQuestion(entry: StatusEntry): StatusEntry {
  const stored = entry.question as (Question & { really?: Question }) | undefined;
  if (!stored?.really) return entry;
  const { really, ...question } = stored;
  return Object.assign(entry, { question: { ...question, kind: really.kind, schema: really.schema } });
}

/** `runAgent` checked its prompt, copied its conversation, and recorded a child's refusal, in steps of its own. */
function ofRunAgent(entry: EndedEntry): Entry {
  const { key, value } = entry;
  const name = key.includes('"ai:') ? (namesOf(key).at(-1) ?? '') : '';
  const renamed = (to: string): string => stepLabel(to, parentOf(key)) + key.slice(key.lastIndexOf('#'));
  if (name.startsWith('ai:prompt')) return { type: 'dropped', keys: [] };
  const { conversation, error: message = '' } = Object(value) as {
    conversation?: { after: unknown[] };
    error?: string;
  };
  const [, given, prompt] = /^ai:start (?:(".*")|(?:\w+ )?(\w+))$/s.exec(name) ?? [];
  const unkeyed = `with no key, on the ${conversation ? 'conversation' : `prompt ${prompt}`}`;
  const start = conversation
    ? { ...(value as JsonObject), conversation: { after: conversation.after.length } }
    : value;
  if (given ?? prompt) return { ...entry, value: start, key: renamed(`runAgent ${given ?? unkeyed}`) };

  const [, call, tool] = /^(ai:\S+ tool \d+ .* (\S+)) refused$/s.exec(name) ?? [];
  const peer = call && /^Agent "(.*?)" /.exec(message)?.[1];
  if (!peer) return entry;
  const fields = { name: 'AgentCallError', reason: 'unreachable' };
  const error = { name: fields.name, message, lineage: ['#AgentCallError', '#Error'], value: fields };
  const callKey = renamed(`a2a:call ${JSON.stringify([peer, tool, call])}`);
  return { ...entry, key: callKey, kind: 'child', call: { role: 'call', peer }, value: undefined, error };
}

function waitKind(key: string): 'sleep' | 'event' {
  return key.startsWith('sleep') ? 'sleep' : 'event';
}

function errorOf({ name, message, data, httpStatus: status }: Failure): StoredError {
  const lineage = [name, `#${name}`, status === undefined ? '#Error' : '#HttpException'];
  const fields = status === undefined ? { data } : { status, response: data };
  return { name, message, lineage, value: { name, ...fields } as unknown as JsonObject };
}

/** A call to another agent was stored as steps, which only their names and results told apart. */
function stepOrChild(key: string, result?: JsonValue): Pick<EndedEntry, 'kind' | 'call' | 'failed'> {
  const name = key.includes('a2a:') ? (namesOf(key).at(-1) ?? '') : '';
  const [, part, rest = ''] = /^a2a:(call|outcome|answer) (.*)$/s.exec(name) ?? [];
  if (!part) return { kind: 'step' };
  const { response, outcome, failure } = Object(result) as Partial<Record<string, SendResponse>>;
  const { id: taskId, status } = (response ?? outcome)?.task ?? {};
  const peer = part === 'call' ? (JSON.parse(rest) as string[])[0] : undefined;
  const role = part === 'outcome' ? 'wait for' : (part as 'call' | 'answer');
  const isLost = outcome && status && status.state !== 'TASK_STATE_COMPLETED' && !isWaiting(status.state);
  return { kind: 'child', call: { role, peer, taskId }, failed: Boolean(failure ?? isLost) };
}
