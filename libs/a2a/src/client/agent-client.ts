import { setTimeout as sleep } from 'node:timers/promises';
import type { Observable } from 'rxjs';
import { type Content, isContent } from '../content/content.js';
import type { Schema } from '../contracts/index.js';
import type { AgentCard } from '../wire/card.js';
import { isActive } from '../wire/states.js';
import type { Task, TaskEvent } from '../wire/types.js';
import { type RemoteSkill, skillsOf } from './connection/card-skills.js';
import { DEFAULT_TIMEOUT_MS } from './connection/settings.js';
import type { CallArguments, CallResult, SkillContract } from './define-skill.js';
import type { CallOptions, RequestOptions, SendOptions } from './options.js';
import { type AgentReply, toReply } from './replies/reply.js';

const POLL_MS = 250;

/** Calls one A2A agent, 1.0 or 0.3. `@InjectAgent`, `connectAgent` and `testClient` give one. */
export abstract class AgentClient {
  /**
   * Runs a skill and gives its result, checked both ways, however long the task takes. Anything but
   * success is an `AgentCallError`, and a question is an `InputRequiredError`.
   */
  abstract call<Input extends Schema | undefined, Output extends Schema | undefined>(
    skill: SkillContract<Input, Output>,
    ...rest: CallArguments<Input, CallOptions>
  ): Promise<CallResult<Output>>;

  /** Sends a message, and waits until its task ends or asks. A task that failed is a reply too. */
  abstract send(content: Content, options?: SendOptions): Promise<AgentReply>;

  /**
   * Sends a message for each subscriber, and gives its task's events until it ends or asks. After a break
   * it goes on from a fresh snapshot. Unsubscribing leaves the task running.
   */
  abstract stream(content: Content, options?: SendOptions): Observable<TaskEvent>;

  /** The task as it stands. */
  abstract getTask(id: string, options?: RequestOptions): Promise<Task>;

  /** Cancels the task, and gives it as it then stands. */
  abstract cancel(id: string, options?: RequestOptions): Promise<Task>;

  /** The agent's public card, as 1.0 JSON. It is fetched once. */
  abstract card(options?: RequestOptions): Promise<AgentCard>;

  /** Each skill of the card, with its JSON Schemas. Those that the card only links to are fetched. */
  async skills(options?: RequestOptions): Promise<RemoteSkill[]> {
    const card = await this.card(options);
    return skillsOf(card, { agent: card.name, timeoutMs: DEFAULT_TIMEOUT_MS });
  }

  /** Waits until a task that is under way ends or asks. A `signal` ends the wait, and leaves the task running. */
  async wait(taskId: string, options: RequestOptions = {}): Promise<AgentReply> {
    let task: Task;
    while (isActive((task = await this.getTask(taskId, options)).status.state)) {
      // After an abort, `getTask` throws the client's own error.
      await sleep(POLL_MS);
    }
    return toReply({ task }, {}, (value, how) => {
      const content = isContent(value) || typeof value === 'string' ? value : { data: value };
      return this.send(content, { parent: options.parent, signal: how?.signal, taskId });
    });
  }
}
