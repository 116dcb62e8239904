import { hash } from 'node:crypto';
import { ConflictException } from '@nestjs/common';
import type { Span } from '@opentelemetry/api';
import { UI_MESSAGE_STREAM_HEADERS, type UIMessage } from 'ai';
import { weightOf } from '../../../platform/back-pressure/index.js';
import { dataOf, textOf } from '../../../content/parts.js';
import type { ServedAgent } from '../../../server/http/site-binding.js';
import { callOf, type HttpRequest, type HttpResponse } from '../../../server/protocol/bindings/exchange.js';
import { callerError, refusalHeaders } from '../../../server/protocol/bindings/failures.js';
import { eventStreamResponse } from '../../../server/protocol/bindings/sse.js';
import type { Gate } from '../../../server/protocol/gate.js';
import type { EventStream } from '../../../server/protocol/operations.js';
import { follow, isSettled, replyStream } from '../../../server/protocol/replies.js';
import { noteBodyAsSent, type Operation } from '../../../skills/pipeline/index.js';
import { retryTask } from '../../../tasks/app/index.js';
import { holdsUuid, isSameOwner, ownerOf, reachesContext, type Caller } from '../../../tasks/caller.js';
import { isTaskId, namesOf } from '../../../tasks/format/index.js';
import { plainAnswer, saysGoOn, saysStop } from '../../../tasks/questions/index.js';
import { taskNotFound } from '../../../tasks/reading/index.js';
import { isWarned, type TaskFold } from '../../../tasks/state/index.js';
import type { TaskHead } from '../../../tasks/store.js';
import { A2aError, ERROR_CODES, invalidParam } from '../../../wire/errors.js';
import { answerPart } from '../../../wire/extensions/structured-input.js';
import { MIB } from '../../../wire/limits.js';
import { answerMetadata } from '../../../wire/question-marker.js';
import { isActive, isFinal, isWaiting } from '../../../wire/states.js';
import type { Message } from '../../../wire/types.js';
import { parsedIfJson } from '../../../wire/json.js';
import { questionIn } from './chunks.js';
import { messagesOf } from './messages.js';
import { pageIdOf, readChatRequest, type ChatRequest } from './request.js';
import { ChatStream, isAway } from './stream.js';

/** The most of a chat that its page is given. */
const HISTORY = { tasks: 200, bytes: 16 * MIB };
/** A page reads its messages first, and resumes then. An answer that ends in between is sent again, or half would stay. */
const RECENT_MS = 30_000;
/** The ids that `useChat` makes up. */
const RANDOM_ID = /^(?=.*[a-z])(?=.*[A-Z])[\dA-Za-z]{16}$/;

/** One agent's chat URL. Each request is one operation, behind the gate of every other binding. */
export class ChatEndpoint {
  constructor(
    private readonly served: ServedAgent,
    private readonly skillId: string | undefined,
  ) {}

  send(http: HttpRequest): Promise<HttpResponse> {
    const { endpoint, operations, engine } = this.served;
    return this.perform(http, 'SendStreamingMessage', async (gate, span) => {
      let sent: ChatRequest;
      try {
        if (http.body.error) throw http.body.error;
        sent = readChatRequest(http.body.value, endpoint.limits);
      } catch (unreadable) {
        // A caller that the guards refuse learns nothing else.
        await gate.admit();
        throw unreadable;
      }
      gate.receive(sent.message.parts);
      noteBodyAsSent(gate.call.request);
      const which = sent.approval?.taskId ?? (sent.regenerates ? HISTORY.tasks : 1);
      const { caller, contextId, heads } = await this.open(gate, sent.chatId, which);
      const { message } = sent;

      // A message that comes again gets its answer again. Only what has failed is done anew.
      const copy = await this.earlierCopy(heads, sent);
      if (copy) {
        const { state } = copy.head;
        if (!sent.regenerates || !isFinal(state) || state === 'TASK_STATE_COMPLETED')
          return this.stream(await follow(engine.log, copy.head, isSettled));
        if (copy.hasWork) return this.retry(copy.head, caller);
        message.messageId = `${copy.messageId}+`;
      }
      const answer = copy ? undefined : await this.asAnswer(gate, heads, sent);
      if (sent.approval && !answer)
        throw new A2aError('TaskNotFound', 'This chat has no such open approval.');
      if (sent.isAnswer && !answer)
        throw new A2aError('TaskNotFound', 'This chat has no open question to answer.');

      const { skillId } = this;
      const request = {
        message: answer
          ? {
              ...answer,
              contextId,
              ...answerMetadata(sent.approval ? undefined : sent.shownQuestion(answer.taskId)),
            }
          : { ...message, contextId, ...(skillId && { metadata: { skillId } }) },
      };
      const accepted = await operations.take(gate, span, request, true);
      return this.stream(
        await replyStream(engine.log, accepted, request),
        accepted.kind === 'repeated' ? undefined : sent,
      );
    });
  }

  messages(http: HttpRequest): Promise<HttpResponse> {
    return this.perform(http, 'ListTasks', async (gate) => {
      const { heads } = await this.open(gate, http.params.id ?? '', HISTORY.tasks);
      const messages: UIMessage[] = [];
      let bytes = 0;
      for (const head of heads.sort((a, b) => b.id.localeCompare(a.id))) {
        const { task, matters } =
          (await this.served.engine.log.view(head, (fold) => ({
            task: fold.toTask(),
            matters: hasWork(fold) && !fold.actions.some(({ as }) => as),
          }))) ?? {};
        const own = task ? await messagesOf(task) : [];
        // A message that was sent again, or edited, shows once, unless it had led to work which may have paid, or still may.
        const [first] = own;
        const isReplaced = first && messages.some(({ id }) => id === first.id);
        if (isReplaced) first.id += `#${head.id}`;
        if (!isReplaced || matters) messages.unshift(...own);
        if ((bytes += weightOf(task)) > HISTORY.bytes) break;
      }
      const headers = { 'content-type': 'application/json; charset=utf-8', 'cache-control': 'no-store' };
      return { status: 200, headers, body: JSON.stringify(messages) };
    });
  }

  resume(http: HttpRequest): Promise<HttpResponse> {
    const { services } = this.served.engine;
    return this.perform(http, 'SubscribeToTask', async (gate) => {
      const { heads } = await this.open(gate, http.params.id ?? '', HISTORY.tasks);
      let head = heads.find(({ updatedAt }) => Date.now() - updatedAt < RECENT_MS);
      // An earlier task may have changed since the answer that is under way began.
      for (const one of heads)
        if (isActive(one.state) && !(await isAway(services, one))) {
          head = one;
          break;
        }
      if (!head) return { status: 204, headers: { 'cache-control': 'no-store' } };
      return this.stream(await follow(services.log, head, isSettled));
    });
  }

  /** The latest task that has this message. After a reload its files may have other URLs, so `regenerate` goes by its id alone. */
  private async earlierCopy(heads: TaskHead[], { message, regenerates }: ChatRequest) {
    const isCopy = (stored: Message): boolean =>
      regenerates ? pageIdOf(stored) === pageIdOf(message) : stored.messageId.startsWith(message.messageId);
    for (const head of heads) {
      const found = await this.served.engine.log.view(head, (fold) => {
        const stored = fold.history.findLast(isCopy);
        return stored && { head, messageId: stored.messageId, hasWork: hasWork(fold) };
      });
      if (found) return found;
    }
    return undefined;
  }

  /** The message as an answer to the page's last question, or else to the task that changed last, which may be an earlier one. */
  private async asAnswer(gate: Gate, latest: TaskHead[], sent: ChatRequest) {
    const { chatId, askingId, isEdit } = sent;
    const shown =
      askingId && askingId !== latest[0]?.id ? (await this.open(gate, chatId, askingId)).heads : [];
    const last = latest.slice(0, 1).filter(({ id }) => !isEdit || id === askingId);
    for (const head of [...shown, ...last].filter(({ state }) => isWaiting(state))) {
      const asks = await this.served.engine.log.view(head, (fold) => fold.status.message);
      const answer = asks && answerTo(asks, sent);
      if (answer) return { ...answer, taskId: head.id };
    }
    return undefined;
  }

  /** A new task would do the finished work again, such as a payment. A retry goes on from it. */
  private async retry(failed: TaskHead, by: Caller | undefined): Promise<HttpResponse> {
    const { engine } = this.served;
    const id = await retryTask(engine, failed.id, { by }).catch((error: unknown) => {
      if (!(error instanceof ConflictException)) throw error;
      throw new A2aError(
        'UnsupportedOperation',
        'Some of this may be done already, so it cannot be tried again. Send a new message.',
      );
    });
    const head = await engine.log.head(id);
    if (!head) throw taskNotFound();
    return this.stream(await follow(engine.log, head, isSettled));
  }

  /** Runs the guards, and finds the caller's own tasks in the chat: so many of the latest, or the one with this id. */
  private async open(
    gate: Gate,
    chatId: string,
    which: number | string,
  ): Promise<{ caller: Caller | undefined; contextId: string; heads: TaskHead[] }> {
    const { agent, engine } = this.served;
    const { firsts } = agent.skills;
    // With the skill known, its guards and the agent's run only once.
    const skill = firsts.find(({ id }) => id === this.skillId || firsts.length === 1);
    let { caller } = await gate.admit(skill);
    for (const other of skill ? [] : firsts) caller ??= (await gate.tryAdmit(other))?.caller;
    if (!caller && !holdsUuid(chatId) && !RANDOM_ID.test(chatId))
      throw invalidParam(
        'id',
        'could be guessed, and is all that protects the chat of a user who is not signed in: use crypto.randomUUID()',
      );
    const contextId = reachesContext(caller, chatId) ? chatId : uuidFrom(chatId);

    const filter = { agentId: agent.description.id, contextId, ...ownerOf(caller) };
    const { index } = engine.log;
    const found =
      typeof which === 'number'
        ? await index.list(filter, { limit: which })
        : await index.heads([which].filter(isTaskId));
    const heads: TaskHead[] = [];
    for (const head of found)
      if (head.contextId === contextId && isSameOwner(head, filter) && (await gate.tryOpen(head)))
        heads.push(head);
    return { caller, contextId, heads };
  }

  private stream(events: EventStream, sent?: ChatRequest): HttpResponse {
    // HTTP/2 forbids `connection`.
    const { connection: _, ...headers } = UI_MESSAGE_STREAM_HEADERS;
    return eventStreamResponse(new ChatStream(events, this.served.engine.services, sent), headers, {
      event: (chunk) => JSON.stringify(chunk),
      end: () => ['[DONE]'],
      error: (thrown) => JSON.stringify({ type: 'error', errorText: callerError(thrown).message }),
    });
  }

  /** A refusal is plain text, which `useChat` gives as its error's message. */
  private async perform(
    http: HttpRequest,
    operation: Operation,
    work: (gate: Gate, span: Span) => Promise<HttpResponse>,
  ): Promise<HttpResponse> {
    const { endpoint, operations } = this.served;
    try {
      // Only `send` knows which question the page shows.
      const call = Object.assign(callOf(endpoint, http, '1.0'), { namesItsTask: true });
      return await operations.perform(call, operation, work);
    } catch (thrown) {
      const error = callerError(thrown);
      const headers = {
        'content-type': 'text/plain; charset=utf-8',
        'x-content-type-options': 'nosniff',
        'cache-control': 'no-store',
      };
      return {
        status: ERROR_CODES[error.kind].http,
        headers: { ...headers, ...refusalHeaders(error, endpoint) },
        body: error.message,
      };
    }
  }
}

/** Whether the task got further than a first call of its model, or may have had an effect outside any step. */
function hasWork(fold: TaskFold): boolean {
  if (isWarned(fold.status)) return true;
  const isStart = (key: string): boolean => /^(runAgent |ai:\S+ model 1$)/.test(namesOf(key).at(-1) ?? '');
  return fold.turns > 1 || (fold.hasOperations && !fold.journal.all.every(({ key }) => isStart(key)));
}

/** The message as an answer to this question, if it is one. Words other than a plain yes or no to an approval start a new task. */
function answerTo(asked: Message, { message, approval }: ChatRequest): Message | undefined {
  const question = questionIn(asked);
  if (question.isForApp) return undefined;
  if (approval) return question.approval && question.id === approval.questionId ? message : undefined;
  if (question.isSignIn) {
    // Nothing would read other words, and a new task might repeat this one's work.
    if (saysGoOn(message.parts)) return message;
    if (saysStop(message.parts)) return undefined;
    throw new A2aError(
      'UnsupportedOperation',
      'Your last request is waiting. Say "yes" to go on with it, or "no".',
    );
  }
  if (question.isForSecrets && saysStop(message.parts)) return undefined;
  if (question.approval && plainAnswer(question.schema, message.parts) === undefined) return undefined;
  if (!question.isForPerson) return message;
  const text = textOf(message.parts);
  const data =
    dataOf(message.parts)[0] ??
    plainAnswer(question.schema, message.parts) ??
    (question.schema?.type === 'string' ? text : parsedIfJson(text));
  return { ...message, parts: [answerPart({ data, fromPerson: true })] };
}

/** An anonymous caller reaches a context only by a UUID. */
function uuidFrom(chatId: string): string {
  return hash('sha256', chatId).replace(/^(.{8})(.{4})(.{4})(.{4})(.{12}).*/, '$1-$2-$3-$4-$5');
}
