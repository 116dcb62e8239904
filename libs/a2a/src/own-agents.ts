import { randomUUID } from 'node:crypto';
import { addAbortSignal } from 'node:stream';
import type { IncomingFile } from './content/incoming-file.js';
import { incomingFile } from './content/read-file.js';
import type { MemoryRequest, MemoryResponse } from './platform/outbound/in-memory.js';
import type { Outbound } from './platform/outbound/outbound.js';
import type { Endpoint } from './server/protocol/endpoint.js';
import type { EventStream } from './server/protocol/operations.js';
import { follow, isSettled, viewTask } from './server/protocol/replies.js';
import type { NestInternals } from './skills/nest/index.js';
import { headersFrom } from './skills/pipeline/index.js';
import { isSameOwner, ownerOf } from './tasks/caller.js';
import { inEmptyContext } from './tasks/empty-context.js';
import { nextQuestionId, questionEntry } from './tasks/questions/index.js';
import { taskNotFound } from './tasks/reading/index.js';
import { lastRetryOf, type Engine, type Waking } from './tasks/scheduler/index.js';
import { isAsleep, TaskFold, type Commit } from './tasks/state/index.js';
import type { TaskHead } from './tasks/store.js';
import type { TaskContext } from './tasks/task-context.js';
import { scopeOf, type OwnAgent, type ParentTask, type Run } from './tasks/workflow/index.js';
import { isWaiting } from './wire/states.js';
import type { Part, Task } from './wire/types.js';

// A message from one of the app's own clients is an ordinary request, made in memory. It carries no mark that would
// get it past a guard, so there is none to forge. What the sender then does with the child goes straight to the engine.

/** Not loopback, which apps often trust. */
const NO_ADDRESS = { remoteAddress: '0.0.0.0' };
const SIGN_IN = 'This task needs your credentials to go on. Answer "yes", signed in as before.';

/** Connects the clients that name an `agentId` to their agents, or throws. */
export function serveOwnAgents(
  endpoints: Endpoint[],
  engine: Engine,
  waking: Waking,
  nest: NestInternals,
): void {
  const { ownAgents } = engine.services.peers;
  for (const id of ownAgents.keys()) {
    const endpoint = endpoints.find(({ agent }) => agent.id === id);
    const problem = `A2aClientModule has a client for the agentId "${id}", but this app has no`;
    if (!endpoint) {
      const known = endpoints.map(({ agent }) => `"${agent.id}"`).join(', ');
      throw new Error(`${problem} such agent. Its agents are ${known}.`);
    }
    if (!nest.server.exists) {
      throw new Error(
        `${problem} HTTP server, whose middleware such calls pass. Start it with NestFactory.create() and app.init(), which opens no port.`,
      );
    }
    ownAgents.set(id, new ServedAgent(endpoint, engine, nest));
  }
  if (ownAgents.size === 0) return;
  engine.log.commits.subscribe((commit) => {
    const { task, write } = commit;
    // If this fails, or the parent was only about to sleep, its own alarm finds the news.
    if (write.head?.state && isSettled(write.head.state) && ownAgents.has(task.agentId))
      wakeParent(commit, engine, waking).catch(() => undefined);
  });
}

/** Rings the alarm of a parent that no process holds, now that its child has ended or asks. */
async function wakeParent({ task }: Commit, engine: Engine, waking: Waking): Promise<void> {
  const { log, clock } = engine.services;
  const child = task instanceof TaskFold ? task : await log.latest(task.id);
  const id = child?.request.metadata?.parentTaskId;
  let parent = typeof id === 'string' && !engine.runs.of(id) ? await log.head(id) : undefined;
  // A parent's retry goes on with its child's.
  if (parent?.state === 'TASK_STATE_FAILED') parent = await log.head(await lastRetryOf(log, parent.id));
  // Any caller can name a parent.
  if (!parent || !isSameOwner(parent, ownerOf(child?.caller))) return;
  if (!isAsleep(parent) && !isWaiting(parent.state)) return;
  if (await log.alarms.setAlarm(parent, clock.now())) waking.ringSoon();
}

/** A request is made only for a task that is running. */
function runOf(parent: ParentTask): Run {
  return scopeOf(parent as TaskContext).run;
}

class ServedAgent implements OwnAgent {
  readonly path: string;

  constructor(
    private readonly endpoint: Endpoint,
    private readonly engine: Engine,
    private readonly nest: NestInternals,
  ) {
    this.path = endpoint.agent.path || '/';
  }

  card(): Promise<object> {
    const { cards, publicUrl, agent } = this.endpoint;
    return cards.card(publicUrl ? publicUrl + agent.path : this.path, '1.0');
  }

  isLive(parent: ParentTask): boolean {
    return runOf(parent).request !== undefined;
  }

  awaitRequest(parent: ParentTask, client: string): never {
    const run = runOf(parent);
    const { fold } = run;
    const skill = this.engine.skillOf(fold);
    if (skill && !this.engine.runsHere(skill))
      run.stick(`A queued run never has its caller's request, so the client "${client}" needs headers.`);
    const question = () =>
      questionEntry(fold, { kind: 'auth', id: nextQuestionId(fold), prompt: [{ text: SIGN_IN }] });
    run.conclude({ kind: 'asking', about: 'auth', question });
    throw run.overError();
  }

  async headersFor(given: Record<string, string>, parent?: ParentTask): Promise<Record<string, string>> {
    const run = parent && runOf(parent);
    await this.unlessClosing(run);
    const inherited = headersFrom(run?.request ?? { headers: {} });
    // The caller's key stands for the parent's request. Under it, each child would pass for a repeat of the first.
    for (const name in inherited) if (name.includes('idempoten')) inherited[name] = randomUUID();
    const all = { ...inherited, ...headersFrom({ headers: given }) };
    return (all.host ? all : { ...all, ...this.hostFor(run) }) as Record<string, string>;
  }

  async post({ headers, body, parent }: Parameters<OwnAgent['post']>[0]): Promise<MemoryResponse> {
    const run = parent && runOf(parent);
    const peer = (run?.request as { socket?: MemoryRequest['peer'] } | undefined)?.socket ?? NO_ADDRESS;
    const sent = { method: 'POST', url: this.path, headers, body, peer };
    // The child must not find the sender's user or transaction in an AsyncLocalStorage.
    const response = await new Promise<MemoryResponse>((resolve) =>
      inEmptyContext(() => resolve(this.nest.server.send(sent))),
    );
    if (response.status === 503) await this.unlessClosing(run);
    return response;
  }

  /** A file that the agent has stored is read from the storage, whichever address its URL gives the app. */
  fileOf(part: Part): IncomingFile {
    const { agent, operations, limits } = this.endpoint;
    const { outbound } = this.engine.services;
    const get: Outbound['get'] = async (url, options) => {
      const id = url.split(`${agent.path}/files/`)[1] ?? '';
      const file = await operations.openFile(id);
      if (!file) return outbound.get(url, options);
      const { Response } = await import('undici');
      return new Response(addAbortSignal(options.signal, file.stream));
    };
    return incomingFile(part, {
      outbound: { get, lists: (url) => outbound.lists(url) },
      maxBytes: limits.fileBytes,
      signal: () => new AbortController().signal,
    });
  }

  async get(taskId: string): Promise<Task> {
    return viewTask(this.engine.log, await this.head(taskId), (fold) => fold.toTask());
  }

  async cancel(taskId: string): Promise<Task> {
    return (await this.engine.cancel(await this.head(taskId)))?.toTask() ?? this.get(taskId);
  }

  async follow(taskId: string): Promise<EventStream> {
    return follow(this.engine.log, await this.head(taskId), isSettled);
  }

  /** A closing app starts no child. That must not fail the parent, which another process can take over. */
  private async unlessClosing(run: Run | undefined): Promise<void> {
    if (run?.kind !== 'stored' || !this.engine.closing) return;
    await run.done;
    throw run.overError();
  }

  private async head(taskId: string): Promise<TaskHead> {
    const head = await this.endpoint.operations.headOf(taskId);
    if (!head) throw taskNotFound();
    return head;
  }

  /** For a call that no request says the app's address for. The URLs of the child's files are made from it. */
  private hostFor(run: Run | undefined): Record<string, string> {
    const { publicUrl, storage } = this.endpoint;
    const known = publicUrl ?? run?.fold.request.agentUrl;
    if (!known && storage) {
      throw new TypeError(
        "A call with no parent to the app's own agent needs publicUrl where there is a files.storage: no request says where its files can be fetched.",
      );
    }
    const { host, protocol } = new URL(known || 'http://localhost');
    return protocol === 'https:' ? { host, 'x-forwarded-proto': 'https' } : { host };
  }
}
