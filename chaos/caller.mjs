// Takes one task to its end as a careful caller would: any process, and the same message again after a failure.
import { setTimeout as sleep } from 'node:timers/promises';
import { EventSourceParserStream } from 'eventsource-parser/stream';
import { apply, isFinal, NOTHING } from './view.mjs';

const NOT_CANCELABLE = -32002;
const UNSUPPORTED = -32004;

export class Caller {
  /** The task ids that were acknowledged for the one message. */
  ids = new Set();
  /** Each view that an agent gave, and whether a stream's events built it. */
  told = [];
  /** Refusals that no fault excuses. */
  errors = [];
  canceled = false;
  /** Whether a commit made the agent refuse its cancel. */
  wasTooLate = false;
  /** Whether its answer was acknowledged, and how many of its events were. */
  answered = false;
  notified = 0;
  done = false;
  #canceling;
  #thinking;

  constructor(plan, { urls, random, webhookUrl, signal }) {
    Object.assign(this, { plan, urls, random, webhookUrl, signal });
  }

  get id() {
    return [...this.ids][0];
  }

  async run() {
    const { n, skillId, input, send, webhook } = this.plan;
    const configuration = {
      returnImmediately: send === 'immediate',
      ...(webhook && { taskPushNotificationConfig: { url: `${this.webhookUrl}/${n}` } }),
    };
    const first = {
      message: message(`${n}`, JSON.stringify(input), { metadata: { skillId } }),
      configuration,
    };
    const method = send === 'streaming' ? 'SendStreamingMessage' : 'SendMessage';
    while (!this.id && this.#patient()) await this.#call(method, first);

    const notifying = this.#notify();
    while (!isFinal(this.told.at(-1)?.state) && this.#patient()) {
      const { id } = this;
      const refusal = await (this.told.at(-1).state === 'TASK_STATE_INPUT_REQUIRED'
        ? this.#answer(method)
        : this.#call('SubscribeToTask', { id }, UNSUPPORTED));
      if (refusal) await this.#call('GetTask', { id });
    }
    await Promise.all([this.#canceling, notifying]);
    this.done = isFinal(this.told.at(-1)?.state);
  }

  /** The task as an agent gives it now. */
  async fetchTask() {
    let task;
    await this.#request('GetTask', { id: this.id }, ({ result }) => void (task = result));
    return task;
  }

  #patient() {
    return !this.signal.aborted && this.errors.length === 0;
  }

  /** Resolves to true if the task has to be looked at again. */
  async #answer(method) {
    const { n, answerAfterMs } = this.plan;
    if (answerAfterMs === Infinity) return sleep(500, true);
    await (this.#thinking ??= sleep(answerAfterMs));
    const before = this.told.length;
    const answer = message(`${n}-answer`, `yes-${n}`, { taskId: this.id });
    const refused = await this.#call(method, { message: answer }, UNSUPPORTED);
    this.answered ||= this.told.length > before;
    return refused;
  }

  /** Sends each event until it is taken, as a provider sends its webhooks, or until the task has ended. */
  async #notify() {
    for (const [index, afterMs] of this.plan.eventsAfterMs.entries()) {
      await sleep(afterMs);
      const body = JSON.stringify({ id: this.id, key: `event-${index}` });
      while (this.notified === index && this.#patient()) {
        const url = new URL('/events', this.urls[Math.floor(this.random() * this.urls.length)]);
        const request = {
          method: 'POST',
          headers: { 'content-type': 'application/json' },
          body,
          signal: this.signal,
        };
        const { status } = await fetch(url, request).catch(() => ({ status: 503 }));
        if (status === 409) return;
        if (status === 204) this.notified += 1;
        else if (status === 503) await sleep(300);
        else this.errors.push(`An event got ${status}`);
      }
    }
  }

  async #cancel() {
    await sleep(this.plan.cancelAfterMs);
    for (let answered = false; !answered && this.#patient();) {
      await this.#request('CancelTask', { id: this.id }, ({ result, error }) => {
        answered = true;
        this.canceled = result?.status.state === 'TASK_STATE_CANCELED';
        this.wasTooLate = /cannot be taken back/.test(error?.message);
        if (error && error.code !== NOT_CANCELABLE) this.errors.push(`CancelTask: ${error.message}`);
      });
    }
  }

  /** Follows one response to its end or to a question. Resolves to true for the expected refusal. */
  async #call(method, params, expectedCode) {
    let view = NOTHING;
    let events = 0;
    let refused = false;
    await this.#request(method, params, ({ result, error }) => {
      if (error) {
        refused = error.code === expectedCode;
        if (!refused) this.errors.push(`${method}: ${error.message}`);
        return true;
      }
      const event = method === 'GetTask' ? { task: result } : result;
      if (event.task) this.ids.add(event.task.id);
      if (this.plan.cancelAfterMs !== undefined) this.#canceling ??= this.#cancel();
      view = apply(view, event);
      events += 1;
      return view.state === 'TASK_STATE_INPUT_REQUIRED';
    });
    if (events > 0) this.told.push({ ...view, streamed: events > 1 });
    return refused;
  }

  /** Passes each JSON-RPC response to `onResponse` until that returns true. An outage just ends the call. */
  async #request(method, params, onResponse) {
    const chosen = method.startsWith('Send') ? this.plan.sendTo : undefined;
    const url = this.urls[chosen ?? Math.floor(this.random() * this.urls.length)];
    const take = (response) => !isOutage(response) && onResponse(response);
    try {
      const response = await fetch(url, {
        method: 'POST',
        headers: { 'content-type': 'application/json', 'a2a-version': '1.0' },
        body: JSON.stringify({ jsonrpc: '2.0', id: 1, method, params }),
        signal: this.signal,
      });
      if (response.headers.get('content-type').startsWith('text/event-stream')) {
        const events = response.body
          .pipeThrough(new TextDecoderStream())
          .pipeThrough(new EventSourceParserStream());
        for await (const { data } of events) if (take(JSON.parse(data))) return;
        return;
      }
      const body = await response.json();
      if (response.status !== 503) return void onResponse(body);
    } catch (error) {
      if (!error.cause && !this.signal.aborted) throw error;
    }
    await sleep(300);
  }
}

function message(messageId, text, fields) {
  return { messageId, role: 'ROLE_USER', parts: [{ text }], ...fields };
}

/** A stream that has begun cannot turn into a 503. */
function isOutage({ error }) {
  return /Try again shortly/.test(error?.message);
}
