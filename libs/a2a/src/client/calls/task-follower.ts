import { setTimeout as sleep } from 'node:timers/promises';
import stringify from 'safe-stable-stringify';
import { isStill, markOf } from '../../tasks/workflow/index.js';
import { applyArtifactUpdate, copyArtifact } from '../../tasks/state/index.js';
import { isActive, isWaiting } from '../../wire/states.js';
import type { Message, SendRequest, SendResponse, Task, TaskEvent, TaskStatus } from '../../wire/types.js';
import { AgentCallError, asBreak, hasCode, isPassing, withRemedy, withTask } from '../errors.js';
import type { Peer, Scope } from '../peer.js';
import { seemsSilent } from '../replies/layout.js';
import { catchUp } from './catch-up.js';

const FIRST_PAUSE_MS = 25;
const LONGEST_PAUSE_MS = 2000;
const LEAST_ATTEMPTS = 3;
const TRY_NO_STREAMS = 'If its streams do not work, give the client streaming: false.';

/** An event is the follower's own, so a listener copies what it keeps. */
export type Listener = (event: TaskEvent) => void;

/** Python's 0.3 SDK takes the message off a status as the answer arrives, and leaves the rest until the agent acts. */
function stillShows(now: TaskStatus, asked: TaskStatus): boolean {
  return isStill({ ...now, message: now.message ?? asked.message }, markOf(asked));
}

function refusesStreams(error: AgentCallError): boolean {
  return (
    hasCode(error, 'MethodNotFound', 'UnsupportedOperation') ||
    [404, 405, 501].includes(error.httpStatus ?? 0)
  );
}

/** A stream's snapshot may leave artifacts for later, so they stay known until the stored task shows whether they are gone. */
function withLeftOut(snapshot: Task, known: Task | undefined): Task {
  const all = [...(known?.artifacts ?? []), ...(snapshot.artifacts ?? [])];
  const artifacts = [...new Map(all.map((one) => [one.artifactId, one])).values()];
  return known?.artifacts ? { ...snapshot, artifacts } : snapshot;
}

/** Follows another agent's task from one message of ours until it ends or asks. */
export class TaskFollower {
  private task: Task | undefined;
  private message: Message | undefined;
  /** Some agents go on showing a question for a moment after they have taken its answer. */
  private answered: TaskStatus | undefined;
  private spokeWhileWorking = false;
  private hasOpened = false;

  /** `asking` is the task whose question the message answers. */
  constructor(
    private readonly peer: Peer,
    private readonly scope: Scope,
    private readonly listener: Listener,
    asking?: Task,
  ) {
    this.task = structuredClone(asking);
    this.answered = asking && isWaiting(asking.status.state) ? asking.status : undefined;
  }

  /** Sends the message, on a stream where the agent has them. */
  async send(request: SendRequest, mayBlock: boolean): Promise<SendResponse> {
    const { peer, scope } = this;
    if (!(await peer.hasStreams(scope))) return this.resume(await peer.send(request, scope, mayBlock));

    let accepted = false;
    try {
      for await (const event of peer.sendStreaming(request, scope)) {
        accepted = true;
        this.take(event);
        // Not after a snapshot, because its large artifacts may still follow.
        if (event.statusUpdate && this.outcome()) break;
      }
    } catch (error) {
      if (!(error instanceof AgentCallError)) throw error;
      if (accepted && this.task) return this.follow(this.task.id);
      if (refusesStreams(error)) return this.resume(await peer.send(request, scope, mayBlock));
      throw error.reason === 'invalid-response' ? withRemedy(error, TRY_NO_STREAMS) : error;
    }
    if (!accepted) {
      const summary = `closed its stream before the first event. ${TRY_NO_STREAMS}`;
      throw new AgentCallError(peer.name, summary, { reason: 'disconnected' });
    }
    return this.finish();
  }

  /** Goes on from the agent's response to a message that has been sent. */
  resume(response: TaskEvent): Promise<SendResponse> {
    this.take(response);
    return this.finish();
  }

  private async finish(): Promise<SendResponse> {
    const outcome = this.outcome();
    if (!outcome) return this.follow((this.task as Task).id);
    const { task } = outcome;
    if (!task || !this.spokeWhileWorking || !seemsSilent(task)) return outcome;
    // The answer may have been sent on the way. The stored history has it as it would without a stream.
    const stored = await this.peer.getTask(task.id, this.scope).catch(() => task);
    return { task: { ...task, history: stored.history } };
  }

  /**
   * A subscription gives the news, and the stored task decides, since some agents lose events for a late
   * subscriber. Where subscribing fails or is not offered, this is polling.
   */
  private async follow(id: string): Promise<SendResponse> {
    const { peer, scope } = this;
    const started = Date.now();
    let lastNews = started;
    let outage: { since: number; failures: number } | undefined;
    this.message = undefined;

    for (let pause = FIRST_PAUSE_MS; ; pause = Math.min(pause * 1.5, LONGEST_PAUSE_MS)) {
      // A subscription to an agent that really asks the same again would stay silent.
      if (!this.answered && (await this.listen(id))) {
        pause = FIRST_PAUSE_MS;
        outage = undefined;
      }
      try {
        const task = await peer.getTask(id, scope);
        outage = undefined;
        const asksAgain = this.answered && isStill(task.status, markOf(this.answered));
        if (asksAgain && Date.now() - started > peer.timeoutMs) this.answered = undefined;
        if (this.isNews(task)) {
          lastNews = Date.now();
          this.take({ task });
        } else this.task = task;
        const outcome = this.outcome();
        if (outcome) return outcome;
        if (Date.now() - lastNews > peer.timeoutMs) await peer.warnOfSilence(id, scope);
      } catch (thrown) {
        const error = asBreak(peer.name, thrown, scope.signal);
        outage ??= { since: Date.now(), failures: 0 };
        const patient = ++outage.failures < LEAST_ATTEMPTS || Date.now() - outage.since < peer.timeoutMs;
        if (!isPassing(error) || !patient) throw withTask(error, this.task);
      }
      await sleep(pause, undefined, { signal: scope.signal });
    }
  }

  /** Reads a subscription for as long as it lasts, and tells whether it brought more than a snapshot. */
  private async listen(id: string): Promise<boolean> {
    const { peer, scope } = this;
    let progressed = false;
    try {
      if (!(await peer.hasStreams(scope))) return false;
      for await (const event of peer.subscribe(id, scope)) {
        // The stored task follows, and unlike a stream's snapshot it is whole.
        if (event.task && !isActive(event.task.status.state)) break;
        this.take(event.task ? { task: withLeftOut(event.task, this.task) } : event);
        progressed ||= !event.task;
        if (event.statusUpdate && this.outcome()) break;
      }
    } catch (error) {
      if (!(asBreak(peer.name, error, scope.signal) instanceof AgentCallError)) throw error;
    }
    return progressed;
  }

  private isNews({ status, artifacts = [] }: Task): boolean {
    if (!this.task || !isStill(status, markOf(this.task.status))) return true;
    return stringify(artifacts) !== stringify(this.task.artifacts ?? []);
  }

  private take(event: TaskEvent): void {
    const { task, message, statusUpdate, artifactUpdate } = event;
    this.message = message;
    if (task && this.answered && stillShows(task.status, this.answered)) return;
    const events = task ? catchUp(this.task, task, this.hasOpened) : [event];
    if (task) {
      // Later updates change the artifacts in place.
      const artifacts = task.artifacts?.map(copyArtifact);
      this.task = artifacts ? { ...task, artifacts } : { ...task };
      this.answered = undefined;
    }
    const update = statusUpdate ?? artifactUpdate;
    if (update) {
      const { taskId: id, contextId } = update;
      this.task ??= { id, contextId, status: { state: 'TASK_STATE_WORKING' } };
      if (artifactUpdate) applyArtifactUpdate((this.task.artifacts ??= []), artifactUpdate);
      if (statusUpdate) {
        this.spokeWhileWorking ||= this.task.status.message !== undefined;
        this.task.status = statusUpdate.status;
        this.answered = undefined;
      }
    }
    this.hasOpened = true;
    for (const each of events) this.listener(each);
  }

  private outcome(): SendResponse | undefined {
    const { task, message } = this;
    if (task && !this.answered && !isActive(task.status.state)) return { task };
    return message && { message };
  }
}
