import { SpanKind, type Span } from '@opentelemetry/api';
import type { AgentCards } from '../card/agent-cards.js';
import { openDownload } from '../../content/download.js';
import { findSkill, type Agent } from '../../skills/agent/index.js';
import type { Operation } from '../../skills/pipeline/index.js';
import type { TaskLog } from '../../tasks/log/index.js';
import type { TaskHead } from '../../tasks/store.js';
import { agentAttributes, messageAttributes } from '../../platform/telemetry/conventions.js';
import { traced } from '../../platform/telemetry/spans.js';
import { StreamWriter, type Dialect } from '../../wire/dialects.js';
import { A2aError } from '../../wire/errors.js';
import * as read from '../../wire/read/requests.js';
import { isFinal, stateInWords } from '../../wire/states.js';
import type { ProtocolVersion, SendRequest } from '../../wire/types.js';
import type { MessageServices } from './messages/caller-message.js';
import { MessageLocks } from './messages/router-calls.js';
import { Gate } from './gate.js';
import { Intake, type Accepted } from './intake.js';
import type { Call, EventStream } from './operations.js';
import { follow, reply, replyStream, viewTask } from './replies.js';
import { listOwnTasks } from './task-listing.js';
import { whileReadable, withRegistrant } from './unassigned-tasks.js';

/** A result that is ready for `JSON.stringify`, or a stream and what makes its events so. */
export type OperationResult = { result: unknown } | { events: EventStream; writer: StreamWriter };

type Work<T = OperationResult> = (gate: Gate, span: Span) => Promise<T>;

/**
 * The protocol's operations on one agent, which every binding calls. Each runs the guards itself. A refusal is an
 * `A2aError`; anything else that one throws is a fault, and not for the caller.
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

  /** Runs one operation for any binding. `readParams` settles the call's version, and throws for a request that is wrong. */
  async answer(
    call: Call,
    operation: Operation,
    dialects: Record<ProtocolVersion, Dialect>,
    readParams: () => unknown,
  ): Promise<OperationResult> {
    let work: Work;
    try {
      const params = await readParams();
      work = this.prepare(call, operation, params, dialects[call.version]);
    } catch (unreadable) {
      // A caller that the guards refuse learns nothing else.
      await this.admit(call, operation);
      throw unreadable;
    }
    return this.perform(call, operation, work);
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

  /** The task, if it is stored and is this agent's. No guard is asked. */
  async headOf(taskId: string): Promise<TaskHead | undefined> {
    const head = await this.log.head(taskId);
    return head?.agentId === this.agent.description.id ? head : undefined;
  }

  /** A file that the agent has stored, for as long as its task is. */
  openFile(id: string): ReturnType<typeof openDownload> {
    const { storage } = this.services.engine.services;
    return openDownload(storage, id, async (taskId) => (await this.headOf(taskId)) !== undefined);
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

  /** Runs one request's work behind the app's middleware and its gate, in its span. */
  perform<T>(call: Call, operation: Operation, work: Work<T>): Promise<T> {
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

  /** Checks the params at once. Nothing runs until the result is called. */
  private prepare(call: Call, operation: Operation, params: unknown, dialect: Dialect): Work {
    const { log, cards, agent } = this;
    const { engine, pushConfigs } = this.services;
    const { version } = call;
    switch (operation) {
      case 'SendMessage': {
        const request = read.readSendRequest(params, version, agent.limits);
        return async (gate, span) => {
          const response = await reply(log, call, await this.take(gate, span, request, false), request);
          if (response.task) span.setAttribute('a2a.task.state', response.task.status.state);
          return { result: dialect.event(response, false) };
        };
      }
      // Ends after the event with which the task ends or asks.
      case 'SendStreamingMessage': {
        const request = read.readSendRequest(params, version, agent.limits);
        return async (gate, span) => ({
          events: await replyStream(log, await this.take(gate, span, request, true), request),
          writer: new StreamWriter(dialect, 'send'),
        });
      }
      case 'GetTask': {
        const { id, historyLength } = read.readGetTaskRequest(params);
        return onTask(id, async (head) => ({
          result: dialect.task(await viewTask(log, head, (fold) => fold.toTask(historyLength))),
        }));
      }
      case 'ListTasks': {
        const request = read.readListTasksRequest(params);
        return async (gate) => ({ result: dialect.tasks(await listOwnTasks(gate, log, request)) });
      }
      case 'CancelTask':
        return onTask(read.readTaskId(params), async (head) => {
          const fold = await engine.cancel(head);
          if (!fold) throw new A2aError('TaskNotCancelable', 'The task has ended already.');
          return { result: dialect.task(fold.toTask()) };
        });
      // Ends after the event with which the task ends.
      case 'SubscribeToTask':
        return onTask(read.readTaskId(params), async (head, gate) => {
          if (isFinal(head.state)) {
            throw new A2aError(
              'UnsupportedOperation',
              `The task is ${stateInWords(head.state)}, so no events will follow. Get it instead.`,
            );
          }
          const events = whileReadable(gate, log, head, await follow(log, head, isFinal));
          return { events, writer: new StreamWriter(dialect, 'subscription') };
        });
      case 'CreateTaskPushNotificationConfig': {
        const config = read.readCreatePushConfigRequest(params);
        return this.onWebhooks(config.taskId, async (head, gate) =>
          dialect.pushConfig(
            await pushConfigs.create(head, await withRegistrant(gate, head, config), version),
          ),
        );
      }
      case 'GetTaskPushNotificationConfig': {
        const { taskId, id } = read.readGetPushConfigRequest(params, version);
        return this.onWebhooks(taskId, async () => dialect.pushConfig(await pushConfigs.get(taskId, id)));
      }
      case 'ListTaskPushNotificationConfigs': {
        const { taskId, pageSize, pageToken } = read.readListPushConfigsRequest(params, version);
        return this.onWebhooks(taskId, async () =>
          dialect.pushConfigs(await pushConfigs.list(taskId, pageSize, pageToken)),
        );
      }
      case 'DeleteTaskPushNotificationConfig': {
        const { taskId, id } = read.readDeletePushConfigRequest(params, version);
        return this.onWebhooks(taskId, () => pushConfigs.delete(taskId, id).then(() => dialect.empty));
      }
      case 'GetExtendedAgentCard':
        return async (gate) => {
          const { caller } = await gate.admit();
          if (!cards.hasExtended)
            throw new A2aError('UnsupportedOperation', 'This agent has no extended card.');
          if (!caller)
            throw new A2aError('Unauthenticated', 'The extended card is only for identified callers.');
          return { result: dialect.card(await cards.card(call.agentUrl, version, true)) };
        };
    }
  }

  /** Where push is off, that is the answer whatever the task. */
  private onWebhooks(id: string, work: (head: TaskHead, gate: Gate) => Promise<unknown>): Work {
    this.services.pushConfigs.assertSupported();
    return onTask(id, async (head, gate) => ({ result: await work(head, gate) }));
  }
}

function onTask(id: string, work: (head: TaskHead, gate: Gate) => Promise<OperationResult>): Work {
  return async (gate, span) => {
    const { head } = await gate.openTask(id);
    describe(span, head);
    return work(head, gate);
  };
}

function describe(span: Span, { id, contextId }: { id: string; contextId: string }): void {
  span.setAttribute('a2a.task.id', id).setAttribute('gen_ai.conversation.id', contextId);
}
