import { exactCopy } from '../../../content/json-loss.js';
import { untilAborted } from '../../../platform/outbound/until-aborted.js';
import type { Route, RouterContext, SkillRouter, SkillSet } from '../../../skills/routing/index.js';
import type { Caller } from '../../../tasks/caller.js';
import type { Engine } from '../../../tasks/scheduler/index.js';
import { RouterFailure, type ExtractRequest } from '../../../tasks/intake/index.js';
import { conversationOf, shuttingDown } from '../../../tasks/reading/index.js';
import { TaskFold } from '../../../tasks/state/index.js';
import { logError } from '../../../platform/telemetry/log-error.js';
import { A2aError, quote } from '../../../wire/errors.js';
import type { JsonValue } from '../../../wire/json.js';
import type { Message } from '../../../wire/types.js';
import type { Gate } from '../gate.js';

const CONVERSATION_TURNS = 100;

/** One message's calls to its agent's router. They may be costly, so each is made once, however often it is needed. */
export class RouterCalls {
  private router: Promise<SkillRouter | undefined> | undefined;
  private routed: Promise<Route | undefined> | undefined;
  private readonly extracted = new Map<string, Promise<JsonValue | undefined>>();

  constructor(
    private readonly gate: Gate,
    private readonly engine: Engine,
    private readonly message: Message,
    /** Throws if the message has been here before. */
    private readonly assertNew: () => Promise<void>,
  ) {}

  async canExtract(): Promise<boolean> {
    return (await this.instance())?.extract !== undefined;
  }

  /** `task` is the one whose "which skill?" the message answers. */
  route({ firsts }: SkillSet, caller: Caller | undefined, task?: TaskFold): Promise<Route | undefined> {
    const offered = firsts.map(({ description: { id, name, description, tags, examples = [], input } }) => ({
      id,
      name,
      description,
      tags,
      examples,
      inputSchema: input?.schema,
    }));
    return (this.routed ??= this.call(caller, task, async (router, context) => {
      const route = await router.route(structuredClone(this.message), offered, context);
      if (!route) return undefined;
      if (firsts.some(({ id }) => id === route.skillId))
        return { ...route, data: exactCopy(route.data, "The router's data") };
      throw new Error(
        `The agent's router chose ${quote(String(route.skillId))}, which is none of the skills that it was given.`,
      );
    }));
  }

  async extract(
    task: TaskFold,
    words: ExtractRequest,
    caller: Caller | undefined,
  ): Promise<JsonValue | undefined> {
    if (!(await this.canExtract())) return undefined;
    const extracted =
      this.extracted.get(task.id) ??
      this.call(caller, task, async (router, context) =>
        exactCopy(await router.extract?.(structuredClone(words), context), "The router's data"),
      );
    this.extracted.set(task.id, extracted);
    return extracted;
  }

  private async instance(): Promise<SkillRouter | undefined> {
    return (this.router ??= Promise.resolve(this.gate.agent.router?.(this.gate.call.request)));
  }

  private async call<T>(
    caller: Caller | undefined,
    task: TaskFold | undefined,
    work: (router: SkillRouter, context: RouterContext) => Promise<T | undefined>,
  ): Promise<T | undefined> {
    const router = await this.instance();
    if (!router) return undefined;
    await this.assertNew();
    const { closing } = this.engine.runs;
    if (closing.aborted) throw shuttingDown();
    const controller = new AbortController();
    const { signal } = controller;
    const close = (): void => controller.abort(shuttingDown());
    closing.addEventListener('abort', close);
    this.gate.call.onClose(() => controller.abort(new A2aError('Unavailable', 'The caller has left.')));
    try {
      const conversation = (): Promise<Message[]> => this.conversation(caller, task);
      return await untilAborted(
        work(router, { caller: structuredClone(caller), signal, conversation }),
        signal,
      );
    } catch (error) {
      throw signal.aborted ? signal.reason : new RouterFailure(logError(error, "the agent's router"));
    } finally {
      closing.removeEventListener('abort', close);
    }
  }

  private async conversation(caller: Caller | undefined, task: TaskFold | undefined): Promise<Message[]> {
    const { contextId } = this.message;
    const agentId = this.gate.agent.description.id;
    const current = task?.turns
      ? task
      : contextId !== undefined && Object.assign(new TaskFold(), { agentId, contextId, caller });
    return current ? structuredClone(await conversationOf(this.engine.log, current, CONVERSATION_TURNS)) : [];
  }
}

/** The messages that a router is reading in this process. A copy that comes meanwhile waits, and so costs no second call. */
export class MessageLocks {
  private readonly reading = new Map<string, Promise<void>>();

  /** Resolves once no other message with this key is on its way in. Call the result when this one is in, or refused. */
  async acquire(key: string): Promise<() => void> {
    for (let other; (other = this.reading.get(key));) await other;
    let wake: () => void;
    this.reading.set(key, new Promise((resolve) => (wake = resolve)));
    return () => {
      this.reading.delete(key);
      wake();
    };
  }
}
