import { randomUUID } from 'node:crypto';
import { AgentCard, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from '@a2a-js/sdk';
import * as current from '@a2a-js/sdk/server';
import * as currentExpress from '@a2a-js/sdk/server/express';
import * as legacy from 'a2a-sdk-v03/server';
import * as legacyExpress from 'a2a-sdk-v03/server/express';
import express from 'express';
import { loopbackServer, type LoopbackServer } from './loopback-server.js';

/** What an agent does with a message's data, and with the text of an answer. */
export type Behaviour = (
  input: any,
  answer?: string,
) => Promise<{ data: object } | { ask: string } | { fail: string }>;

const CARD = {
  name: 'Plain agent',
  description: 'Written with the SDK alone.',
  version: '1.0.0',
  defaultInputModes: ['application/json', 'text/plain'],
  defaultOutputModes: ['application/json'],
  skills: [{ id: 'double', name: 'Double', description: 'Doubles a number.', tags: [] }],
};

/** An agent as the SDK 1.x samples have it, with its result in an artifact of its own naming. */
export async function sdkAgent(
  behaviour: Behaviour,
  { binding = 'JSONRPC', streaming = true } = {},
): Promise<LoopbackServer> {
  const app = express().use(express.json({ limit: '16mb' }));
  const server = await loopbackServer(app);
  const card = AgentCard.fromJSON({
    ...CARD,
    capabilities: { streaming },
    supportedInterfaces: [{ url: `${server.url}/rpc`, protocolBinding: binding, protocolVersion: '1.0' }],
  });
  const tasks = new Map<string, { contextId: string; input: unknown }>();
  const status = (taskId: string, state: string, text?: string): current.AgentExecutionEvent => {
    const message = text && { messageId: randomUUID(), role: 'ROLE_AGENT', parts: [{ text }] };
    const update = { taskId, contextId: tasks.get(taskId)?.contextId, status: { state, message } };
    return current.AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON(update));
  };

  const requestHandler = new current.DefaultRequestHandler(card, new current.InMemoryTaskStore(), {
    async execute({ taskId, contextId, task, userMessage }, bus) {
      const value = userMessage.parts[0]?.content?.value;
      if (!task) tasks.set(taskId, { contextId, input: value });
      const submitted = Task.fromJSON({ id: taskId, contextId, status: { state: 'TASK_STATE_SUBMITTED' } });
      // For an answer, this snapshot still shows the question.
      bus.publish(current.AgentEvent.task(task ?? submitted));
      bus.publish(status(taskId, 'TASK_STATE_WORKING'));
      const result = await behaviour(tasks.get(taskId)?.input, task && value);
      if ('ask' in result) return bus.publish(status(taskId, 'TASK_STATE_INPUT_REQUIRED', result.ask));
      if ('fail' in result) return bus.publish(status(taskId, 'TASK_STATE_FAILED', result.fail));
      const artifact = { artifactId: randomUUID(), parts: [result] };
      bus.publish(
        current.AgentEvent.artifactUpdate(TaskArtifactUpdateEvent.fromJSON({ taskId, contextId, artifact })),
      );
      bus.publish(status(taskId, 'TASK_STATE_COMPLETED'));
    },
    async cancelTask(taskId, bus) {
      bus.publish(status(taskId, 'TASK_STATE_CANCELED'));
    },
  });
  const mount = binding === 'JSONRPC' ? currentExpress.jsonRpcHandler : currentExpress.restHandler;
  app.use(
    '/.well-known/agent-card.json',
    currentExpress.agentCardHandler({ agentCardProvider: requestHandler }),
  );
  app.use('/rpc', mount({ requestHandler, userBuilder: currentExpress.UserBuilder.noAuthentication }));
  return server;
}

/** An agent on SDK 0.3 that puts its data only in the status message. */
export async function legacyAgent(behaviour: Behaviour): Promise<LoopbackServer> {
  const app = express().use(express.json({ limit: '16mb' }));
  const server = await loopbackServer(app);
  const card = {
    ...CARD,
    url: `${server.url}/rpc`,
    protocolVersion: '0.3.0',
    capabilities: { streaming: true },
  };
  const tasks = new Map<string, { contextId: string; input: unknown }>();
  const status = (taskId: string, state: any, part?: object): any => ({
    kind: 'status-update',
    taskId,
    contextId: tasks.get(taskId)?.contextId,
    final: state !== 'working',
    status: {
      state,
      message: part && { kind: 'message', messageId: randomUUID(), role: 'agent', parts: [part] },
    },
  });

  const requestHandler = new legacy.DefaultRequestHandler(card, new legacy.InMemoryTaskStore(), {
    async execute({ taskId, contextId, task, userMessage }, bus) {
      const [part]: any[] = userMessage.parts;
      if (!task) {
        tasks.set(taskId, { contextId, input: part.data });
        bus.publish({ kind: 'task', id: taskId, contextId, status: { state: 'submitted' } });
      }
      bus.publish(status(taskId, 'working'));
      const result = await behaviour(tasks.get(taskId)?.input, part.text);
      if ('ask' in result) bus.publish(status(taskId, 'input-required', { kind: 'text', text: result.ask }));
      else if ('fail' in result) bus.publish(status(taskId, 'failed', { kind: 'text', text: result.fail }));
      else bus.publish(status(taskId, 'completed', { kind: 'data', data: result.data }));
      bus.finished();
    },
    async cancelTask(taskId, bus) {
      bus.publish(status(taskId, 'canceled'));
    },
  });
  const userBuilder = legacyExpress.UserBuilder.noAuthentication;
  app.use(
    '/.well-known/agent-card.json',
    legacyExpress.agentCardHandler({ agentCardProvider: requestHandler }),
  );
  app.use('/rpc', legacyExpress.jsonRpcHandler({ requestHandler, userBuilder }));
  return server;
}
