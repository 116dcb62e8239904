import { randomUUID } from 'node:crypto';
import {
  SendMessageRequest,
  StreamResponse,
  Task,
  TaskPushNotificationConfig,
  ListTasksRequest,
} from '@a2a-js/sdk';
import {
  type Client,
  ClientFactory,
  JsonRpcTransportFactory,
  RestTransportFactory,
} from '@a2a-js/sdk/client';
import { TaskNotCancelableError, TaskNotFoundError } from '@a2a-js/sdk/errors';
import * as legacy from 'a2a-sdk-v03/client';
import { ADAPTERS, collect } from '../support/app.js';
import { type EchoApp, startEcho } from '../support/echo-agent.js';
import { sendTo } from '../support/raw-http.js';

const url = 'https://hooks.test/a';

describe.each(ADAPTERS)('the official clients on %s', (adapter) => {
  let echo: EchoApp;

  beforeAll(async () => {
    echo = await startEcho(adapter, {
      agent: { card: { securitySchemes: { bearer: { httpAuthSecurityScheme: { scheme: 'Bearer' } } } } },
      options: { identify: () => ({ id: 'ann' }) },
    });
  });
  afterAll(() => echo.app.close());

  describe.each([
    ['JSON-RPC', JsonRpcTransportFactory],
    ['HTTP+JSON', RestTransportFactory],
  ])('1.0 over %s', (_, Transport) => {
    let client: Client;
    const send = async (params: object) =>
      (await client.sendMessage(SendMessageRequest.fromJSON(params))) as Task;

    beforeAll(async () => {
      client = await new ClientFactory({ transports: [new Transport()] }).createFromUrl(`${echo.url}/`);
    });

    it('sends every kind of part, then gets and lists the task', async () => {
      const parts = [
        { text: 'a' },
        { data: [1], metadata: { n: 1 } },
        { raw: 'aGk=', filename: 'a.txt', mediaType: 'text/plain' },
      ];
      const { id, contextId } = await send(sendTo('echo', parts));
      expect((Task.toJSON(await client.getTask({ tenant: '', id })) as any).artifacts[0].parts).toEqual(
        parts,
      );
      const page = await client.listTasks(
        ListTasksRequest.fromJSON({ contextId, status: 'TASK_STATE_COMPLETED' }),
      );
      expect(page).toMatchObject({ tasks: [{ id }], totalSize: 1, nextPageToken: '' });
    });

    it('subscribes to a task that was not waited for, and sees it canceled', async () => {
      const { id } = await send({ ...sendTo('wait'), configuration: { returnImmediately: true } });
      const events = client.resubscribeTask({ tenant: '', id });
      await events.next();
      await client.cancelTask({ tenant: '', id, metadata: undefined });
      const last = (await collect(events)).map((event) => StreamResponse.toJSON(event)).at(-1);
      expect(last).toMatchObject({ statusUpdate: { status: { state: 'TASK_STATE_CANCELED' } } });
    });

    it('manages webhooks', async () => {
      const { id: taskId } = await send(sendTo('ask'));
      const config = {
        taskId,
        id: 'a:b/c',
        url,
        token: 't',
        authentication: { scheme: 'Bearer', credentials: 'x' },
      };
      const key = { tenant: '', taskId, id: config.id };
      const list = async () =>
        (await client.listTaskPushNotificationConfig({ ...key, pageSize: 0, pageToken: '' })).configs;
      await client.createTaskPushNotificationConfig(TaskPushNotificationConfig.fromJSON(config));
      expect(await client.getTaskPushNotificationConfig(key)).toMatchObject({ taskId, id: config.id, url });
      expect(await list()).toHaveLength(1);
      await client.deleteTaskPushNotificationConfig(key);
      expect(await list()).toEqual([]);
    });

    it('gets typed errors, also in place of a stream', async () => {
      const { id } = await send(sendTo('echo'));
      await expect(client.cancelTask({ tenant: '', id, metadata: undefined })).rejects.toBeInstanceOf(
        TaskNotCancelableError,
      );
      await expect(collect(client.resubscribeTask({ tenant: '', id: 'none' }))).rejects.toBeInstanceOf(
        TaskNotFoundError,
      );
    });
  });

  describe.each([
    ['JSON-RPC', legacy.JsonRpcTransportFactory],
    ['HTTP+JSON', legacy.RestTransportFactory],
  ])('0.3 over %s', (_, Transport) => {
    let client: legacy.Client;
    const message = (skillId: string, parts: object[] = [{ kind: 'text', text: 'hi' }]): any => ({
      kind: 'message',
      messageId: randomUUID(),
      role: 'user',
      parts,
      metadata: { skillId },
    });
    const send = (params: any): Promise<any> => client.sendMessage(params);

    beforeAll(async () => {
      client = await new legacy.ClientFactory({ transports: [new Transport()] }).createFromUrl(
        `${echo.url}/`,
      );
    });

    it('sends every kind of part, and gets the task', async () => {
      const parts = [
        { kind: 'text', text: 'a' },
        { kind: 'data', data: { data: { a: 1 } } },
        { kind: 'file', file: { bytes: 'aGk=', mimeType: 'text/plain' } },
        { kind: 'file', file: { uri: 'gs://b/a', mimeType: 'text/plain' } },
      ];
      const { id, status } = await send({ message: message('echo', parts) });
      expect(status.state).toBe('completed');
      expect((await client.getTask({ id })).artifacts?.[0]?.parts).toEqual(parts);
    });

    it('streams up to a final question', async () => {
      const events = await collect(client.sendMessageStream({ message: message('ask') }));
      expect(events.at(-1)).toMatchObject({
        kind: 'status-update',
        final: true,
        status: { state: 'input-required', message: { role: 'agent', parts: [{ text: 'Which one?' }] } },
      });
    });

    it('subscribes to a task that was not waited for, and sees it canceled', async () => {
      const { id } = await send({ message: message('wait'), configuration: { blocking: false } });
      const events = client.resubscribeTask({ id });
      await events.next();
      await client.cancelTask({ id });
      expect((await collect(events)).at(-1)).toMatchObject({ final: true, status: { state: 'canceled' } });
    });

    it('manages webhooks', async () => {
      const { id } = await send({
        message: message('ask'),
        configuration: { pushNotificationConfig: { id: 'a', url } },
      });
      const pushNotificationConfig = {
        id: 'b',
        url: `${url}b`,
        authentication: { schemes: ['Bearer'], credentials: 'x' },
      };
      await client.setTaskPushNotificationConfig({ taskId: id, pushNotificationConfig });
      expect(
        await client.getTaskPushNotificationConfig({ id, pushNotificationConfigId: 'b' } as any),
      ).toMatchObject({
        taskId: id,
        pushNotificationConfig: { id: 'b', url: `${url}b`, authentication: { schemes: ['Bearer'] } },
      });
      await client.deleteTaskPushNotificationConfig({ id, pushNotificationConfigId: 'b' });
      expect(await client.listTaskPushNotificationConfig({ id })).toMatchObject([
        { pushNotificationConfig: { id: 'a', url } },
      ]);
    });

    it('gets typed errors', async () => {
      await expect(client.getTask({ id: 'none' })).rejects.toBeInstanceOf(legacy.TaskNotFoundError);
      await expect(collect(client.resubscribeTask({ id: 'none' }))).rejects.toThrow(/-32001|task/i);
    });

    it('gets the extended card', async () => {
      const card = await client.transport.getExtendedAgentCard();
      expect(card).toMatchObject({
        name: 'Echo',
        url: echo.url,
        securitySchemes: { bearer: { type: 'http' } },
      });
    });
  });
});
