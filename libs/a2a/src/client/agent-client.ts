import type { Observable } from 'rxjs';
import type { Content } from '../content/content.js';
import type { Schema } from '../contracts/index.js';
import type { AgentCard } from '../wire/card.js';
import type { Task, TaskEvent } from '../wire/types.js';
import type { RemoteSkill } from './connection/card-skills.js';
import type { CallArguments, CallResult, SkillContract } from './define-skill.js';
import type { CallOptions, RequestOptions, SendOptions } from './options.js';
import type { AgentReply } from './replies/reply.js';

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
   * Sends a message for each subscriber, and gives its task's events until it ends or asks. The task comes first and
   * then its updates, none lost or repeated, however the agent is followed. Unsubscribing leaves the task running.
   */
  abstract stream(content: Content, options?: SendOptions): Observable<TaskEvent>;

  /** The task as it stands. */
  abstract getTask(id: string, options?: RequestOptions): Promise<Task>;

  /** Cancels the task, and gives it as it then stands. */
  abstract cancel(id: string, options?: RequestOptions): Promise<Task>;

  /** The agent's public card, as 1.0 JSON. It is fetched once. */
  abstract card(options?: RequestOptions): Promise<AgentCard>;

  /** Each skill of the card, with its JSON Schemas. Those that the card only links to are fetched. */
  abstract skills(options?: RequestOptions): Promise<RemoteSkill[]>;

  /** Waits until a task that is under way ends or asks. A `signal` ends the wait, and leaves the task running. */
  abstract wait(taskId: string, options?: RequestOptions): Promise<AgentReply>;
}
