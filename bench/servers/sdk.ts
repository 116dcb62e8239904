import 'reflect-metadata';
import { AgentCard, Task, TaskArtifactUpdateEvent, TaskStatusUpdateEvent } from '@a2a-js/sdk';
import { AgentEvent, DefaultRequestHandler, InMemoryTaskStore, type AgentExecutor } from '@a2a-js/sdk/server';
import { jsonRpcHandler, UserBuilder } from '@a2a-js/sdk/server/express';
import express from 'express';
import { LeadScore } from '../../src/sales/lead-score.dto.js';
import { Lead } from '../../src/sales/lead.dto.js';
import { ScoringService } from '../../src/sales/scoring.service.js';
import { checked, toWire } from './baseline-checks.js';
import { Chunks, chunkText } from './chunks.js';
import { announce } from './host.js';

const scoring = new ScoringService();

/** The same skills on the SDK's default stack, with the same events as nest-a2a sends. */
const executor: AgentExecutor = {
  async execute({ taskId, contextId, userMessage }, bus) {
    const status = (state: string): void =>
      bus.publish(
        AgentEvent.statusUpdate(TaskStatusUpdateEvent.fromJSON({ taskId, contextId, status: { state } })),
      );
    const respond = (part: object, append: boolean, lastChunk: boolean): void => {
      const artifact = { artifactId: 'response', parts: [part] };
      bus.publish(
        AgentEvent.artifactUpdate(
          TaskArtifactUpdateEvent.fromJSON({ taskId, contextId, artifact, append, lastChunk }),
        ),
      );
    };
    const task = Task.fromJSON({ id: taskId, contextId, status: { state: 'TASK_STATE_SUBMITTED' } });
    bus.publish(AgentEvent.task({ ...task, history: [userMessage] }));
    status('TASK_STATE_WORKING');

    const input: unknown = userMessage.parts[0]?.content?.value;
    if (userMessage.metadata?.skillId === 'chunks') {
      const { count, size } = await checked(Chunks, input);
      for (let index = 0; index < count; index++)
        respond({ text: chunkText(index, size) }, index > 0, index === count - 1);
    } else {
      respond(
        { data: await toWire(LeadScore, await scoring.score(await checked(Lead, input))) },
        false,
        true,
      );
    }
    status('TASK_STATE_COMPLETED');
    bus.finished();
  },
  cancelTask: () => Promise.reject(new Error('The benchmark cancels nothing.')),
};

const card = AgentCard.fromJSON({
  name: 'Bench',
  capabilities: { streaming: true },
  supportedInterfaces: [{ url: 'http://127.0.0.1/a2a', protocolBinding: 'JSONRPC', protocolVersion: '1.0' }],
});
const requestHandler = new DefaultRequestHandler(card, new InMemoryTaskStore(), executor);
const server = express()
  .use('/a2a', jsonRpcHandler({ requestHandler, userBuilder: UserBuilder.noAuthentication }))
  .listen(0, '127.0.0.1', () => announce(server));
