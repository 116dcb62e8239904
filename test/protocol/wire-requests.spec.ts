import { gzipSync } from 'node:zlib';
import { ADAPTERS } from '../support/app.js';
import { type EchoApp, startEcho } from '../support/echo-agent.js';
import { envelope, raw, type RawRequest, sendTo } from '../support/raw-http.js';

const nested = (levels: number): string => '['.repeat(levels) + ']'.repeat(levels);

describe.each(ADAPTERS)('requests on %s', (adapter) => {
  let echo: EchoApp;
  const post = (body: unknown, headers?: RawRequest['headers'], path = '') =>
    raw(echo.url + path, { body, headers });
  const rpc = (method: string, params?: unknown, headers?: RawRequest['headers']) =>
    post(envelope(method, params), headers);

  beforeAll(async () => {
    const extensions = [{ uri: 'urn:a' }, { uri: 'urn:b' }];
    echo = await startEcho(adapter, { agent: { card: { extensions } }, options: { limits: { parts: 6 } } });
  });
  afterAll(() => echo.app.close());

  describe('forms', () => {
    it('takes a loosely written 0.3 message, and its task reads the same in both versions', async () => {
      const parts = [
        { text: 'a', data: null, metadata: { n: 1 } },
        { type: 'file', file: { bytes: '-_8', name: 'b.bin', mimeType: null } },
        { kind: 'file', file: { dataUri: 'data:text/csv;base64,YSxi' } },
        { kind: 'data', data: [1], metadata: { mimeType: 'application/a2ui+json' } },
        { kind: 'data', data: null },
      ];
      const { json } = await rpc('message/send', {
        ...sendTo('echo', parts, { role: 'user', taskId: null }),
        contextId: 'chosen-by-the-caller',
        configuration: { acceptedOutputModes: ['application/json'] },
      });
      const a2ui = { mimeType: 'application/a2ui+json' };
      expect(json.result).toMatchObject({
        kind: 'task',
        contextId: 'chosen-by-the-caller',
        status: { state: 'completed' },
      });
      expect(json.result.artifacts[0].parts).toEqual([
        { kind: 'text', text: 'a', metadata: { n: 1 } },
        { kind: 'file', file: { bytes: '+/8=', name: 'b.bin' } },
        { kind: 'file', file: { bytes: 'YSxi', mimeType: 'text/csv' } },
        { kind: 'data', data: { value: [1] }, metadata: { ...a2ui, data_part_compat: true } },
        { kind: 'data', data: { value: null }, metadata: { data_part_compat: true } },
      ]);
      expect((await rpc('GetTask', { id: json.result.id })).json.result.artifacts[0].parts).toEqual([
        { text: 'a', metadata: { n: 1 } },
        { raw: '+/8=', filename: 'b.bin' },
        { raw: 'YSxi', mediaType: 'text/csv' },
        { data: [1], mediaType: 'application/a2ui+json', metadata: a2ui },
        { data: null },
      ]);
    });

    it('takes snake_case in 1.0, and leaves the names inside data alone', async () => {
      const parts = [{ data: { lead_id: 1 }, media_type: 'application/x+json' }];
      const message = { message_id: 'm', context_id: 'c', role: 1, parts, metadata: { skill_id: 'echo' } };
      const { task } = (await post({ message, configuration: { history_length: 0 } }, {}, '/message:send'))
        .json;
      expect(task.contextId).toBe('c');
      expect(task.history ?? []).toEqual([]);
      expect(task.artifacts[0].parts).toEqual([{ data: { lead_id: 1 }, mediaType: 'application/x+json' }]);
    });

    it.each([
      ['message', {}],
      ['message.parts', sendTo('echo', [])],
      ['message.role', sendTo('echo', undefined, { role: 'system' })],
      ['message.messageId', sendTo('echo', undefined, { messageId: '' })],
      ['message.parts[1].text', sendTo('echo', [{ text: 'a' }, { text: 5 }])],
      ['message.parts[0].raw', sendTo('echo', [{ raw: '!' }])],
      ['message.parts[0]', sendTo('echo', [{ text: 'a', url: 'gs://b/a' }])],
      ['configuration.historyLength', { ...sendTo('echo'), configuration: { historyLength: -1 } }],
    ])('names %s in the error of each binding', async (field, params) => {
      const details = [
        {
          '@type': 'type.googleapis.com/google.rpc.ErrorInfo',
          reason: 'INVALID_PARAMS',
          domain: 'a2a-protocol.org',
        },
        { '@type': 'type.googleapis.com/google.rpc.BadRequest', fieldViolations: [{ field }] },
      ];
      const error = { code: -32602, message: expect.stringContaining(field), data: details };
      expect(await rpc('SendMessage', params)).toMatchObject({ status: 200, json: { id: 7, error } });
      expect(await rpc('message/send', params)).toMatchObject({ status: 200, json: { id: 7, error } });
      expect(await post(params, {}, '/v1/message:send')).toMatchObject({ status: 400, json: error });
      expect(await post(params, {}, '/message:send')).toMatchObject({
        status: 400,
        json: { error: { code: 400, status: 'INVALID_ARGUMENT', details } },
      });
    });
  });

  describe('envelopes and bodies', () => {
    it.each([
      ['', -32700, null],
      ['{"jsonrpc":', -32700, null],
      [Buffer.from('{"é":1}', 'latin1'), -32700, null],
      ['null', -32600, null],
      [[envelope('ListTasks')], -32600, null],
      [{ id: 7, method: 'GetTask' }, -32600, 7],
      [{ jsonrpc: '2.0', id: {}, method: 'GetTask' }, -32600, null],
      [{ jsonrpc: '2.0', id: 'a"b' }, -32600, 'a"b'],
      [envelope('constructor'), -32601, 7],
      [envelope('GetTask', ['t']), -32602, 7],
      [envelope('GetTask', { id: 'none' }), -32001, 7],
    ])('answers %j with %d', async (body, code, id) => {
      expect(await post(body)).toMatchObject({ status: 200, json: { jsonrpc: '2.0', id, error: { code } } });
    });

    it('takes a byte-order mark, a trailing slash and the media type of A2A', async () => {
      const body = `\ufeff${JSON.stringify(envelope('SendMessage', sendTo('echo')))}`;
      const { json } = await post(body, { 'content-type': 'Application/A2A+json; charset=UTF-8' }, '/');
      expect(json.result.task.status.state).toBe('TASK_STATE_COMPLETED');
    });

    it.each([
      'text/plain',
      'text/plain; application/json',
      'application/x-www-form-urlencoded',
      'nonsense',
      undefined,
    ])('refuses a body of type %s, which a page on another site could post', async (type) => {
      const { json } = await post(envelope('SendMessage', sendTo('echo')), { 'content-type': type });
      expect(json.error).toMatchObject({
        code: -32005,
        message: expect.stringContaining('application/json'),
      });
    });

    it('names the compression that it cannot read', async () => {
      const { json } = await post(gzipSync('{}'), { 'content-encoding': 'gzip' });
      expect(json.error.message).toContain('Content-Encoding "gzip"');
    });

    it('answers HTTP+JSON in the media type that the caller uses', async () => {
      const typeFor = async (type: string) =>
        (await post(sendTo('echo'), { 'content-type': type }, '/message:send')).headers['content-type'];
      expect(await typeFor('application/a2a+json')).toMatch(/^application\/a2a\+json/);
      expect(await typeFor('application/json')).toMatch(/^application\/json/);
    });

    it("never takes a POST's query for its fields", async () => {
      const { task } = (await post(sendTo('ask'), {}, '/message:send')).json;
      const path = `/tasks/${task.id}/pushNotificationConfigs?token=api-key`;
      const { json } = await post({ url: 'https://hooks.test/a' }, {}, path);
      expect(json).toEqual({ id: expect.any(String), taskId: task.id, url: 'https://hooks.test/a' });
    });

    it('takes the task from the path, whatever the body says, and ignores a tenant', async () => {
      const { task } = (await post(sendTo('ask'), {}, '/acme/message:send')).json;
      const { json } = await post({ id: 'another' }, {}, `/globex/tasks/${task.id}:cancel`);
      expect(json).toMatchObject({ id: task.id, status: { state: 'TASK_STATE_CANCELED' } });
      expect((await raw(`${echo.url}/tasks/${'x'.repeat(300)}`)).json.error.status).toBe('NOT_FOUND');
    });
  });

  describe('limits', () => {
    const withData = (json: string) =>
      JSON.stringify(envelope('SendMessage', sendTo('echo', [{ data: 0 }]))).replace(
        '"data":0',
        `"data":${json}`,
      );

    it('allows 100 levels, and refuses more by name with the id kept', async () => {
      expect((await post(withData(nested(95)))).json.result.task.status.state).toBe('TASK_STATE_COMPLETED');
      for (const levels of [96, 2_000_000]) {
        expect((await post(withData(nested(levels)))).json).toMatchObject({
          id: 7,
          error: { code: -32602, message: expect.stringContaining('limits.depth') },
        });
      }
    });

    it('refuses millions of tiny objects by name, though their bytes fit', async () => {
      expect(await post(withData(`[${'{},'.repeat(2_000_000)}{}]`))).toMatchObject({
        status: 413,
        json: { error: { message: expect.stringContaining('objects and lists that limits.requestBytes') } },
      });
    });

    it('refuses one part too many by name', async () => {
      const parts = Array.from({ length: 7 }, () => ({ text: 'a' }));
      expect((await rpc('SendMessage', sendTo('echo', parts.slice(1)))).json.result).toBeDefined();
      expect((await rpc('SendMessage', sendTo('echo', parts))).json.error.message).toContain('limits.parts');
    });
  });

  describe('versions and extensions', () => {
    it.each([
      ['SendMessage', '1.0.3', { result: { task: {} } }],
      ['SendMessage', '1.0, 1.0', { result: { task: {} } }],
      ['SendMessage', '', { result: { task: {} } }],
      ['message/send', '0.3.0', { result: { kind: 'task' } }],
      [
        'message/send',
        '1.0',
        { error: { code: -32601, message: expect.stringContaining('Call SendMessage') } },
      ],
      ['SendMessage', '1.1', { error: { code: -32009 } }],
    ])('answers %s with A2A-Version "%s"', async (method, version, expected) => {
      expect((await rpc(method, sendTo('echo'), { 'a2a-version': version })).json).toMatchObject(expected);
    });

    it('lists tasks in the forms of 0.3', async () => {
      const { id, contextId } = (await rpc('message/send', sendTo('echo'))).json.result;
      expect((await rpc('tasks/list', { contextId })).json.result.tasks).toMatchObject([
        { kind: 'task', id },
      ]);
      expect((await raw(`${echo.url}/v1/tasks?contextId=${contextId}`)).json).toMatchObject([{ id }]);
    });

    it('reads the version from the query', async () => {
      const { status, json } = await raw(`${echo.url}/tasks/t?A2A-Version=9.0`);
      expect([status, json.error.details[0].reason]).toEqual([400, 'VERSION_NOT_SUPPORTED']);
    });

    it.each([
      ['SendMessage', 'a2a-extensions'],
      ['SendStreamingMessage', 'a2a-extensions'],
      ['message/send', 'x-a2a-extensions'],
    ])('activates and echoes the declared extensions that %s asks for', async (method, header) => {
      const reply = await rpc(method, sendTo('extensions'), { [header]: 'urn:unknown , urn:b' });
      expect(reply.headers[header]).toBe('urn:b');
      expect(reply.text).toContain(JSON.stringify('["urn:b"]'));
    });

    it('refuses a caller that lacks a required extension', async () => {
      const strict = await startEcho(adapter, {
        agent: { card: { extensions: [{ uri: 'urn:r', required: true }] } },
      });
      const body = envelope('SendMessage', sendTo('echo'));
      const without = await raw(strict.url, { body });
      const named = await raw(strict.url, { body, headers: { 'a2a-extensions': 'urn:r' } });
      await strict.app.close();
      expect(without.json.error).toMatchObject({ code: -32008, message: expect.stringContaining('urn:r') });
      expect(named.json.result.task).toBeDefined();
    });
  });

  describe('0.3 streams', () => {
    const finals = (events: any[]) =>
      events.filter(({ result }) => result.final).map(({ result }) => result.status.state);

    it.each([
      ['count', 'completed'],
      ['ask', 'input-required'],
      ['greet', 'input-required'],
    ])('closes a stream from %s with one final status', async (skill, state) => {
      const { events } = await rpc('message/stream', sendTo(skill));
      expect(events[0]).toMatchObject({ id: 7, result: { kind: 'task' } });
      expect(finals(events)).toEqual([state]);
      expect(events.at(-1).result.final).toBe(true);
    });

    it('puts an error in a stream for a caller that reads nothing else', async () => {
      const streamed = await rpc('tasks/resubscribe', { id: 'none' }, { accept: 'text/event-stream' });
      expect(streamed.events).toMatchObject([{ id: 7, error: { code: -32001 } }]);
      expect((await rpc('tasks/resubscribe', { id: 'none' })).json.error.code).toBe(-32001);
    });
  });
});
