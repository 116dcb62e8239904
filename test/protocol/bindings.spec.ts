import { randomUUID } from 'node:crypto';
import { json } from 'node:stream/consumers';
import { Controller } from '@nestjs/common';
import { IsInt } from 'class-validator';
import {
  AgentSkill,
  content,
  CurrentTask,
  DataPart,
  FileParts,
  IncomingFile,
  partsToText,
  TaskContext,
  TextPart,
  type Part,
  type TaskEvent,
} from 'nest-a2a';
import { collect, type TestApp } from '../support/app.js';
import { BINDINGS, OfficialClient, outcomeOf, sendRequest, startOnAllBindings } from '../support/bindings.js';
import { loopbackServer } from '../support/loopback-server.js';

const EXTENSION = 'https://example.test/extensions/a/v1';

class Amount {
  @IsInt() value!: number;
}

@Controller()
class Skills {
  release: () => void = () => undefined;

  @AgentSkill({ description: 'Doubles.' })
  double(@DataPart() { value }: Amount) {
    return { value: value * 2 };
  }

  @AgentSkill({ description: 'Doubles, or refuses.', onInvalidInput: 'reject' })
  strict(@DataPart() { value }: Amount) {
    return { value: value * 2 };
  }

  @AgentSkill({ description: 'Sends the parts back.', inputModes: ['*/*'] })
  mirror(@CurrentTask() task: TaskContext) {
    return content({ parts: task.message.parts });
  }

  @AgentSkill({ description: 'Answers with no task.', respondWith: 'message' })
  greet(@TextPart() name: string) {
    return `Hello, ${name}`;
  }

  @AgentSkill({ description: 'Streams.' })
  async *count() {
    for (let n = 0; n < 100; n++) yield `${n},`;
  }

  @AgentSkill({ description: 'Works until released.' })
  async hold() {
    await new Promise<void>((resolve) => (this.release = resolve));
    return 'released';
  }

  @AgentSkill({ description: 'Asks.' })
  ask(@CurrentTask() task: TaskContext) {
    return task.ask('Which colour?');
  }

  @AgentSkill({ description: 'Names the extensions in use.' })
  extensions(@CurrentTask() task: TaskContext) {
    return `[${task.extensions.join()}]`;
  }

  @AgentSkill({ description: 'Takes a CSV file.' })
  csv(@FileParts({ accept: ['text/csv'] }) [file]: [IncomingFile]) {
    return file.text();
  }
}

function streamedText(events: TaskEvent[]): string {
  const artifacts = events.flatMap(
    ({ task, artifactUpdate }) => artifactUpdate?.artifact ?? task?.artifacts ?? [],
  );
  return artifacts.flatMap(({ parts }) => parts.map(({ text }) => text)).join('');
}

let agent: TestApp;

beforeAll(async () => {
  agent = await startOnAllBindings({
    controllers: [Skills],
    agent: { card: { extensions: [{ uri: EXTENSION }] } },
  });
});
afterAll(() => agent.close());

describe.each(BINDINGS)('the official client over %s', (binding) => {
  let client: OfficialClient;

  beforeAll(async () => {
    client = await OfficialClient.connect(agent.url, binding);
  });
  afterAll(() => client.close());

  it('sends data and gets data, and can get the same task again', async () => {
    const task = await client.send('double', [{ data: { value: 21 } }]);
    expect(task.status.state).toBe('TASK_STATE_COMPLETED');
    expect(task.artifacts).toMatchObject([{ artifactId: 'response', parts: [{ data: { value: 42 } }] }]);
    expect(await client.call('GetTask', { id: task.id })).toEqual(task);
    expect(await client.call('GetTask', { id: task.id, historyLength: 0 })).not.toHaveProperty('history');
  });

  it('gets every kind of part back unchanged', async () => {
    const parts: Part[] = [
      { text: 'é 予 😀 \0', metadata: { nested: { list: [1, null] } } },
      { data: [1.5, 'a', false, null, {}], mediaType: 'application/a2ui+json' },
      { data: 0 },
      { raw: Buffer.from([0, 255, 254]).toString('base64'), filename: 'a.bin', mediaType: 'image/png' },
      { url: 'https://files.test/a', filename: 'b.pdf', mediaType: 'application/pdf' },
    ];
    expect((await client.send('mirror', parts)).artifacts?.[0]?.parts).toEqual(parts);
  });

  it('gets a bare message', async () => {
    expect(await client.send('greet', [{ text: 'Ayu' }])).toMatchObject({
      role: 'ROLE_AGENT',
      parts: [{ text: 'Hello, Ayu' }],
    });
  });

  it('is asked again for invalid input, and completes the same task', async () => {
    const asked = await client.send('double', [{ data: { value: 'a lot' } }]);
    expect(asked.status.state).toBe('TASK_STATE_INPUT_REQUIRED');
    expect(partsToText(asked.status.message!.parts)).toContain('value');
    const done = await client.send(undefined, [{ data: { value: 1 } }], { taskId: asked.id });
    expect(done).toMatchObject({ id: asked.id, status: { state: 'TASK_STATE_COMPLETED' } });
  });

  it('streams a snapshot, every chunk in order, and the end', async () => {
    const events = await collect(client.stream('SendStreamingMessage', sendRequest('count')));
    expect(events[0]).toHaveProperty('task');
    expect(streamedText(events)).toBe(Array.from({ length: 100 }, (_, n) => `${n},`).join(''));
    expect(events.at(-1)?.statusUpdate?.status.state).toBe('TASK_STATE_COMPLETED');
  });

  it('sees a sending stream close on a question', async () => {
    const events = await collect(client.stream('SendStreamingMessage', sendRequest('ask')));
    expect(events.at(-1)?.statusUpdate?.status.state).toBe('TASK_STATE_INPUT_REQUIRED');
  });

  it('leaves a stream without cancelling the task, and subscribes to the rest', async () => {
    const first = client.stream('SendStreamingMessage', sendRequest('hold'));
    const { id } = ((await first.next()).value as TaskEvent).task!;
    await first.return();
    const second = client.stream('SubscribeToTask', { id });
    expect((await second.next()).value).toMatchObject({
      task: { id, status: { state: 'TASK_STATE_WORKING' } },
    });
    agent.app.get(Skills).release();
    const rest = await collect(second);
    expect([streamedText(rest), rest.at(-1)?.statusUpdate?.status.state]).toEqual([
      'released',
      'TASK_STATE_COMPLETED',
    ]);
  });

  it('cancels a task that it did not wait for', async () => {
    const { id } = await client.send('hold', undefined, {}, { returnImmediately: true });
    expect(await client.call('CancelTask', { id })).toMatchObject({
      id,
      status: { state: 'TASK_STATE_CANCELED' },
    });
  });

  it('lists tasks by context, state and time, a page at a time', async () => {
    const contextId = randomUUID();
    const ids: string[] = [];
    for (const skill of ['count', 'count', 'ask'])
      ids.push((await client.send(skill, undefined, { contextId })).id);
    const list = (filter: object): Promise<any> => client.call('ListTasks', { contextId, ...filter });
    const first = await list({ pageSize: 2 });
    const second = await list({ pageSize: 2, pageToken: first.nextPageToken });
    expect([first.totalSize, first.tasks.length, second.nextPageToken]).toEqual([3, 2, undefined]);
    expect(new Set([...first.tasks, ...second.tasks].map(({ id }) => id))).toEqual(new Set(ids));
    expect((await list({ status: 'TASK_STATE_INPUT_REQUIRED' })).tasks).toMatchObject([{ id: ids[2] }]);
    expect((await list({ statusTimestampAfter: '2999-01-01T00:00:00Z' })).tasks).toBeUndefined();
    const done = { status: 'TASK_STATE_COMPLETED' };
    expect((await list(done)).tasks[0]).not.toHaveProperty('artifacts');
    expect((await list({ ...done, includeArtifacts: true })).tasks[0].artifacts).toHaveLength(1);
  });

  it('creates, reads, lists and deletes a webhook', async () => {
    const receiver = await loopbackServer((_, response) => response.end());
    const { id: taskId } = await client.send('ask');
    const config = {
      taskId,
      id: 'a/b',
      url: receiver.url,
      token: 't',
      authentication: { scheme: 'Bearer', credentials: 'c' },
    };
    expect(await client.call('CreateTaskPushNotificationConfig', config)).toEqual(config);
    expect(await client.call('GetTaskPushNotificationConfig', config)).toEqual(config);
    expect(await client.call('ListTaskPushNotificationConfigs', { taskId })).toEqual({ configs: [config] });
    await client.call('DeleteTaskPushNotificationConfig', config);
    expect(await client.call('ListTaskPushNotificationConfigs', { taskId })).toEqual({});
    await receiver.close();
  });

  it('has its result delivered to the webhook that came with the message', async () => {
    let ended!: (taskId: string) => void;
    const delivered = new Promise<string>((resolve) => (ended = resolve));
    const receiver = await loopbackServer((request, response) => {
      void json(request).then((event) => {
        const { statusUpdate } = event as TaskEvent;
        response.end(
          () => statusUpdate?.status.state === 'TASK_STATE_COMPLETED' && ended(statusUpdate.taskId),
        );
      });
    });
    const configuration = { taskPushNotificationConfig: { url: receiver.url } };
    const { id } = await client.send('double', [{ data: { value: 1 } }], {}, configuration);
    expect(await delivered).toBe(id);
    await receiver.close();
  });

  it('activates only the extensions that the card declares', async () => {
    const task = await client.with({ 'A2A-Extensions': `urn:unknown, ${EXTENSION}` }).send('extensions');
    expect(partsToText(task.artifacts![0]!.parts)).toBe(`[${EXTENSION}]`);
  });

  it('gets each refusal as the error that the spec names', async () => {
    const { id } = await client.send('count');
    const png = { raw: 'AA==', mediaType: 'image/png' };
    const outcomes = {
      unknownTask: await outcomeOf(client.call('GetTask', { id: 'none' })),
      unknownStream: await outcomeOf(collect(client.stream('SubscribeToTask', { id: 'none' }))),
      unknownSkill: await outcomeOf(client.send('none')),
      noParts: await outcomeOf(client.send('count', [])),
      rejected: await outcomeOf(client.send('strict', [{ data: { value: 'a' } }])),
      wrongType: await outcomeOf(client.send('csv', [png])),
      cancelEnded: await outcomeOf(client.call('CancelTask', { id })),
      messageEnded: await outcomeOf(client.send(undefined, undefined, { taskId: id })),
      subscribeEnded: await outcomeOf(collect(client.stream('SubscribeToTask', { id }))),
      extendedCard: await outcomeOf(client.extendedCard()),
    };
    expect(outcomes).toEqual({
      unknownTask: 'TASK_NOT_FOUND',
      unknownStream: 'TASK_NOT_FOUND',
      unknownSkill: 'INVALID_PARAMS',
      noParts: 'INVALID_PARAMS',
      rejected: 'INVALID_PARAMS',
      wrongType: 'CONTENT_TYPE_NOT_SUPPORTED',
      cancelEnded: 'TASK_NOT_CANCELABLE',
      messageEnded: 'UNSUPPORTED_OPERATION',
      subscribeEnded: 'UNSUPPORTED_OPERATION',
      extendedCard: 'UNSUPPORTED_OPERATION',
    });
  });

  it('is refused until it names a required extension', async () => {
    const card = { extensions: [{ uri: EXTENSION, required: true }] };
    const demanding = await startOnAllBindings({ controllers: [Skills], agent: { card } });
    const caller = await OfficialClient.connect(demanding.url, binding);
    expect(await outcomeOf(caller.send('count'))).toBe('EXTENSION_SUPPORT_REQUIRED');
    expect(await outcomeOf(caller.with({ 'A2A-Extensions': EXTENSION }).send('count'))).toBe('ok');
    caller.close();
    await demanding.close();
  });
});
