import type { UIMessageChunk } from 'ai';
import { dataOf, kindOf, textOf } from '../../../content/parts.js';
import { howToAnswer } from '../../../tasks/questions/index.js';
import { STUCK_WORDS } from '../../../tasks/workflow/index.js';
import { isFormPart, readInputRequest, readProblems } from '../../../wire/extensions/structured-input.js';
import { readMarker } from '../../../wire/question-marker.js';
import { isFinal, isWaiting } from '../../../wire/states.js';
import type { Message, Part, TaskStatus } from '../../../wire/types.js';
import { problemInWords } from '../../../wire/problem.js';
import { approvalIn } from '../approvals.js';
import { OCTET_STREAM } from '../../../content/media-type.js';

const FOR_THE_APP = howToAnswer({ kind: 'ask', id: '', prompt: [], answeredBy: 'app' }) as string;

/** A question as the chat shows it. */
export function questionIn(message: Message) {
  const {
    id = '',
    kind,
    promptLength,
    answeredBy,
    forSecrets,
    problems = readProblems(message.parts),
  } = readMarker(message);
  const said = textOf(message.parts);
  const form = readInputRequest(message.parts);
  // A child's question for its own app says so only in its words.
  const isForApp = answeredBy === 'app' || said.includes(FOR_THE_APP);
  const text = said.slice(0, promptLength).replace(FOR_THE_APP, '').trim();
  const approval = form && !isForApp ? approvalIn(text) : undefined;
  return {
    id,
    text,
    problems,
    schema: form?.schema,
    isForApp,
    isSignIn: kind === 'auth',
    isForSecrets: forSecrets !== undefined,
    isForPerson: answeredBy === 'person',
    approval,
  };
}

export function urlOf({ url, raw, mediaType = OCTET_STREAM }: Part): { url: string; mediaType: string } {
  return { url: url ?? `data:${mediaType};base64,${raw}`, mediaType };
}

/** Writes what one task says as the chunks of one assistant message. */
export class Chunks {
  private chunks: UIMessageChunk[] = [];
  /** What the page has of each artifact. */
  private readonly shown = new Map<string, { text: string; items: number }>();
  private readonly seen = new Set<string>();
  private open: { of: string; id: string } | undefined;
  private texts = 0;
  /** The call that was approved last, unless the task has asked since. */
  private approved: string | undefined;

  /** The last one shown. It comes back with the page's next message, which can then answer no other. */
  private questionId: string | undefined;

  constructor(private readonly taskId: string | undefined) {}

  /** The chunks since the last call. */
  take(): UIMessageChunk[] {
    const { chunks } = this;
    this.chunks = [];
    return chunks;
  }

  /** Puts the message's start ahead of all that is written. */
  begin(messageId: string, state: TaskStatus['state']): void {
    this.chunks.unshift({ type: 'start', messageId, messageMetadata: this.metadata(state) });
  }

  private add(chunk: UIMessageChunk): void {
    if (this.open) this.chunks.push({ type: 'text-end', id: this.open.id });
    this.open = undefined;
    this.chunks.push(chunk);
  }

  /** The stream cannot take text back, so text that replaces other text is a new part. */
  artifact(id: string, parts: readonly Part[], append?: boolean): void {
    const shown = this.shown.get(id) ?? { text: '', items: 0 };
    this.shown.set(id, shown);
    if (!append) shown.items = 0;
    // Data comes with a copy as text, for callers who read nothing else.
    const copies = new Set(dataOf(parts).map((data) => JSON.stringify(data)));
    const text = parts
      .map((part) => (copies.size > 0 && copies.has(part.text?.trim() ?? '') ? '' : (part.text ?? '')))
      .join('');
    const goesOn = append || text.startsWith(shown.text);
    this.text(id, append || !goesOn ? text : text.slice(shown.text.length), goesOn);
    shown.text = append ? shown.text + text : text;
    for (const part of parts) {
      if (part.data !== undefined)
        this.add({ type: 'data-artifact', id: `${id}/${shown.items++}`, data: part.data });
      else if (kindOf(part) === 'file' && this.isNew(`${id} ${part.url ?? part.raw}`)) {
        const providerMetadata = { a2a: { filename: part.filename } };
        this.add({ type: 'file', ...urlOf(part), providerMetadata });
      }
    }
  }

  question(message: Message): void {
    const { id, text, problems, schema, isForApp, isSignIn, approval } = questionIn(message);
    this.questionId = id;
    if (!this.isNew(`question ${id}`)) return;
    this.approved = undefined;
    if (approval) {
      const toolCallId = `${this.taskId}/${id}`;
      this.add({ type: 'start-step' });
      this.add({ type: 'tool-input-available', toolCallId, ...approval });
      return this.add({ type: 'tool-approval-request', toolCallId, approvalId: toolCallId });
    }
    const how = isSignIn && !text.includes('"yes"') ? ['Then say "yes" to go on.'] : [];
    const words = [text, ...how, ...problems.map((problem) => `- ${problemInWords(problem)}`)].join('\n');
    const others = message.parts.filter((part) => part.text === undefined && !isFormPart(part));
    this.artifact(id, [{ text: words }, ...others]);
    if (!isForApp) this.add({ type: 'data-question', id, data: { text, schema, problems } });
  }

  /** What a tool gives is for the model alone, so an approved call has no output to show. */
  decision(questionId: string, approved: boolean): void {
    const toolCallId = `${this.taskId}/${questionId}`;
    this.approved = approved ? toolCallId : undefined;
    this.add(
      approved
        ? { type: 'tool-output-available', toolCallId, output: null }
        : { type: 'tool-output-denied', toolCallId },
    );
    this.add({ type: 'start-step' });
  }

  /** `isLive` makes a failure the chat's error. In stored messages it is text. */
  status({ state, message }: TaskStatus, isLive: boolean): void {
    const text = textOf(message?.parts ?? []);
    if (isWaiting(state)) return message && this.question(message);
    if (text === STUCK_WORDS) {
      const errorText = 'The outcome of this call is not known yet.';
      if (this.approved) this.add({ type: 'tool-output-error', toolCallId: this.approved, errorText });
      return this.text('status', text, false);
    }
    if (!isFinal(state) && text) this.chunks.push({ type: 'data-progress', data: text, transient: true });
    if (!isFinal(state) || state === 'TASK_STATE_COMPLETED') return;
    if (!isLive || state === 'TASK_STATE_CANCELED') return this.text('status', text, false);
    this.add({ type: 'message-metadata', messageMetadata: this.metadata(state) });
    this.add({ type: 'error', errorText: text || 'The task has failed.' });
  }

  finish(state: TaskStatus['state']): void {
    this.add({ type: 'finish', messageMetadata: this.metadata(state) });
  }

  private metadata(state: TaskStatus['state']): object {
    return { taskId: this.taskId, state, ...(this.questionId && { questionId: this.questionId }) };
  }

  private text(of: string, delta: string, goesOn: boolean): void {
    if (!delta) return;
    if (!goesOn || this.open?.of !== of) {
      const id = `text-${this.texts++}`;
      this.add({ type: 'text-start', id });
      this.open = { of, id };
    }
    const last = this.chunks.at(-1);
    if (last?.type === 'text-delta') last.delta += delta;
    else this.chunks.push({ type: 'text-delta', id: this.open.id, delta });
  }

  private isNew(key: string): boolean {
    return !this.seen.has(key) && Boolean(this.seen.add(key));
  }
}
