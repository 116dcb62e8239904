import { SpanKind, type Span } from '@opentelemetry/api';
import type { AgentCards } from '../card/agent-cards.js';
import { findSkill, type Agent } from '../../skills/agent/index.js';
import type { Operation } from '../../skills/pipeline/index.js';
import type { TaskLog } from '../../tasks/log/index.js';
import type { TaskHead } from '../../tasks/store.js';
import { agentAttributes, messageAttributes } from '../../platform/telemetry/conventions.js';
import { traced } from '../../platform/telemetry/spans.js';
import { A2aError } from '../../wire/errors.js';
import { isFinal, stateInWords } from '../../wire/states.js';
import type {
  ListTasksRequest,
  ListTasksResponse,
  PushConfig,
  SendRequest,
  SendResponse,
  Task,
} from '../../wire/types.js';
import type { MessageServices } from './messages/caller-message.js';
import { MessageLocks } from './messages/router-calls.js';
import { Gate } from './gate.js';
import { Intake, type Accepted } from './intake.js';
import type { Call, EventStream } from './operations.js';
import { follow, reply, replyStream, viewTask } from './replies.js';
import { listOwnTasks } from './task-listing.js';
import { whileReadable, withRegistrant } from './unassigned-tasks.js';

/**
 * The protocol's operations on one agent, which every binding calls with 1.0 JSON that it has read and checked. Each
 * runs the guards itself. A refusal is an `A2aError`; anything else that one throws is a fault, and not for the caller.
 */
export class AgentOperations {
  private readonly log: TaskLog;
  private readonly services: MessageServices;

  constructor(
    private readonly agent: Agent,
    private readonly cards: AgentCards,
    services: Omit<MessageServices, 'messageLocks'>,
  ) {
    this.services = { ...services, messageLocks: new MessageLocks() };
    this.log = services.engine.log;
  }

  /** The URLs at which a call meets the middleware that covers the agent, whichever way it came. */
  get doors(): string[] {
    const { entrance, skills } = this.agent;
    return [...new Set([...entrance.doors, ...skills.all.flatMap(({ pipeline }) => pipeline.door ?? [])])];
  }

  sendMessage(call: Call, request: SendRequest): Promise<SendResponse> {
    return this.perform(call, 'SendMessage', async (gate, span) => {
      const response = await reply(this.log, call, await this.take(gate, span, request, false), request);
      if (response.task) span.setAttribute('a2a.task.state', response.task.status.state);
      return response;
    });
  }

  /** Ends after the event with which the task ends or asks. */
  sendStreamingMessage(call: Call, request: SendRequest): Promise<EventStream> {
    return this.perform(call, 'SendStreamingMessage', async (gate, span) =>
      replyStream(this.log, await this.take(gate, span, request, true), request),
    );
  }

  getTask(call: Call, { id, historyLength }: { id: string; historyLength?: number }): Promise<Task> {
    return this.onTask(call, 'GetTask', id, (head) =>
      viewTask(this.log, head, (fold) => fold.toTask(historyLength)),
    );
  }

  listTasks(call: Call, request: ListTasksRequest): Promise<ListTasksResponse> {
    return this.perform(call, 'ListTasks', (gate) => listOwnTasks(gate, this.log, request));
  }

  cancelTask(call: Call, { id }: { id: string }): Promise<Task> {
    return this.onTask(call, 'CancelTask', id, async (head) => {
      const fold = await this.services.engine.cancel(head);
      if (!fold) throw new A2aError('TaskNotCancelable', 'The task has ended already.');
      return fold.toTask();
    });
  }

  /** Ends after the event with which the task ends. */
  subscribeToTask(call: Call, { id }: { id: string }): Promise<EventStream> {
    return this.onTask(call, 'SubscribeToTask', id, async (head, gate) => {
      if (!isFinal(head.state))
        return whileReadable(gate, this.log, head, await follow(this.log, head, isFinal));
      throw new A2aError(
        'UnsupportedOperation',
        `The task is ${stateInWords(head.state)}, so no events will follow. Get it instead.`,
      );
    });
  }

  createPushConfig(call: Call, config: PushConfig & { taskId: string }): Promise<PushConfig> {
    return this.onWebhooks(call, 'CreateTaskPushNotificationConfig', config.taskId, async (head, gate) =>
      this.services.pushConfigs.create(head, await withRegistrant(gate, head, config), call.version),
    );
  }

  /** Without `id`, which 0.3 allows, the task's first config. */
  getPushConfig(call: Call, { taskId, id }: { taskId: string; id?: string }): Promise<PushConfig> {
    return this.onWebhooks(call, 'GetTaskPushNotificationConfig', taskId, () =>
      this.services.pushConfigs.get(taskId, id),
    );
  }

  listPushConfigs(
    call: Call,
    { taskId, pageSize, pageToken }: { taskId: string; pageSize?: number; pageToken?: string },
  ): Promise<{ configs: PushConfig[]; nextPageToken: string }> {
    return this.onWebhooks(call, 'ListTaskPushNotificationConfigs', taskId, () =>
      this.services.pushConfigs.list(taskId, pageSize, pageToken),
    );
  }

  deletePushConfig(call: Call, { taskId, id }: { taskId: string; id: string }): Promise<void> {
    return this.onWebhooks(call, 'DeleteTaskPushNotificationConfig', taskId, () =>
      this.services.pushConfigs.delete(taskId, id),
    );
  }

  getExtendedAgentCard(call: Call): Promise<object> {
    return this.perform(call, 'GetExtendedAgentCard', async (gate) => {
      const { caller } = await gate.admit();
      if (!this.cards.hasExtended)
        throw new A2aError('UnsupportedOperation', 'This agent has no extended card.');
      if (!caller) throw new A2aError('Unauthenticated', 'The extended card is only for identified callers.');
      return this.cards.card(call.agentUrl, call.version, true);
    });
  }

  /** Runs the guards that belong to no skill. A binding calls it before it reports params that it could not read. */
  async admit(call: Call, operation: Operation): Promise<void> {
    await this.perform(call, operation, (gate) => gate.admit());
  }

  /** Whether this caller may see this extended skill, for its schema URLs. */
  maySee(call: Call, id: string, version: number): Promise<boolean> {
    return this.perform(call, 'GetExtendedAgentCard', (gate) =>
      gate.isIdentified(findSkill(this.agent, { id, version })),
    );
  }

  /** Whether the task is still stored, for its files. */
  async hasTask(taskId: string): Promise<boolean> {
    return (await this.log.head(taskId))?.agentId === this.agent.description.id;
  }

  /** Takes the message in, and does not wait for its task. */
  async take(gate: Gate, span: Span, request: SendRequest, streams: boolean): Promise<Accepted> {
    if (span.isRecording()) span.setAttributes(messageAttributes(request.message));
    const accepted = await new Intake(this.services, gate, request, streams).take();
    const run = accepted.kind === 'stored' ? accepted.committed.run : 'run' in accepted && accepted.run;
    if (run) gate.keepOpenUntil(run.done);
    if (accepted.kind !== 'unstored')
      describe(span, accepted.kind === 'stored' ? accepted.draft.fold : accepted.head);
    return accepted;
  }

  private onTask<T>(
    call: Call,
    operation: Operation,
    id: string,
    work: (head: TaskHead, gate: Gate) => Promise<T>,
  ): Promise<T> {
    return this.perform(call, operation, async (gate, span) => {
      const { head } = await gate.openTask(id);
      describe(span, head);
      return work(head, gate);
    });
  }

  /** Where push is off, that is the answer whatever the task. */
  private async onWebhooks<T>(
    call: Call,
    operation: Operation,
    id: string,
    work: (head: TaskHead, gate: Gate) => Promise<T>,
  ): Promise<T> {
    const { pushConfigs } = this.services;
    if (!pushConfigs.isSupported) await this.admit(call, operation);
    pushConfigs.assertSupported();
    return this.onTask(call, operation, id, work);
  }

  /** Runs one request's work behind the app's middleware and its gate, in its span. */
  perform<T>(call: Call, operation: Operation, work: (gate: Gate, span: Span) => Promise<T>): Promise<T> {
    const attributes = { 'a2a.method.name': operation, 'a2a.agent.id': this.agent.description.id };
    const options = { kind: SpanKind.SERVER, attributes, carrier: call.headers };
    return this.agent.entrance.enter(call, () =>
      traced(`a2a ${operation}`, options, async (span) => {
        if (span.isRecording()) span.setAttributes(agentAttributes(this.agent.description, call.version));
        const gate = new Gate(this.agent, this.log, call, operation);
        try {
          return await work(gate, span);
        } finally {
          gate.close();
        }
      }),
    );
  }
}

function describe(span: Span, { id, contextId }: { id: string; contextId: string }): void {
  span.setAttribute('a2a.task.id', id).setAttribute('gen_ai.conversation.id', contextId);
}
