import { DEFAULT_LIMITS } from '../limits.js';
import { readCreatePushConfigRequest, readListTasksRequest, readSendRequest } from './requests.js';

const message = { messageId: 'm', role: 'user', parts: [{ text: 'hi' }] };
const proto = { messageId: 'm', role: 'ROLE_USER', content: [{ data: { data: { a: 1 } } }, { data: {} }] };
const send = (params: object) => readSendRequest(params, '0.3', DEFAULT_LIMITS);

describe('reading a send', () => {
  it.each([
    [{ message, configuration: {} }, undefined],
    [{ message, configuration: { blocking: null } }, undefined],
    [{ message, configuration: { blocking: false } }, true],
    [{ message, configuration: { return_immediately: true } }, true],
    [{ message: proto }, undefined],
    [{ message: proto, configuration: { blocking: true } }, undefined],
    [{ message: proto, configuration: {} }, true],
  ])('takes %j to mean returnImmediately: %s', (params, expected) => {
    expect(send(params).configuration?.returnImmediately).toBe(expected);
  });

  it("unwraps the data of 0.3's protobuf JSON", () => {
    expect(send({ request: proto }).message.parts).toEqual([{ data: { a: 1 } }, { data: {} }]);
  });

  it('records a caller that calls itself an agent as the user', () => {
    expect(send({ message: { ...message, role: 'agent' } }).message.role).toBe('ROLE_USER');
  });

  it.each(['a\u0000b', 'a\nb', '\ud800', 'x'.repeat(513)])(
    'refuses an id that no database can hold (%#)',
    (id) => {
      expect(() => send({ message: { ...message, contextId: id } })).toThrow('message.contextId must');
      expect(() => send({ message: { ...message, referenceTaskIds: [id] } })).toThrow(
        'referenceTaskIds[0] must',
      );
    },
  );
});

describe('reading a listing', () => {
  it('takes the strings of a query, and puts the timestamp in UTC', () => {
    expect(
      readListTasksRequest({
        pageSize: '5',
        includeArtifacts: 'true',
        status: '6',
        pageToken: '',
        statusTimestampAfter: '2026-01-31T09:30:00 07:00',
      }),
    ).toStrictEqual({
      pageSize: 5,
      includeArtifacts: true,
      status: 'TASK_STATE_INPUT_REQUIRED',
      statusTimestampAfter: '2026-01-31T02:30:00.000Z',
    });
  });

  it.each([
    ['pageSize', 0],
    ['pageSize', 101],
    ['historyLength', 1.5],
    ['status', 'DONE'],
    ['statusTimestampAfter', '2026-02-30T00:00:00Z'],
    ['statusTimestampAfter', '2026-13-01T00:00:00Z'],
    ['statusTimestampAfter', '2026-01-31T09:30:00'],
    ['statusTimestampAfter', '9999-12-31T23:00:00-07:00'],
  ])('refuses %s: %j', (field, value) => {
    expect(() => readListTasksRequest({ [field]: value })).toThrow(`${field} must`);
  });
});

describe('reading a webhook', () => {
  const url = 'https://hooks.example/a';

  it.each([
    { taskId: 't', id: 'w', url, authentication: { scheme: 'Bearer', credentials: 'x' } },
    {
      taskId: 't',
      pushNotificationConfig: { id: 'w', url, authentication: { schemes: ['Bearer'], credentials: 'x' } },
    },
    {
      taskId: 't',
      configId: 'w',
      config: {
        pushNotificationConfig: { url, authentication: { schemes: ['Bearer', 'Basic'], credentials: 'x' } },
      },
    },
  ])('gives one config for every form (%#)', (params) => {
    expect(readCreatePushConfigRequest(params)).toStrictEqual({
      taskId: 't',
      id: 'w',
      url,
      authentication: { scheme: 'Bearer', credentials: 'x' },
    });
  });

  it.each([
    [{ url: 'file:///etc/hosts' }, 'url'],
    [{ url: `${url}\r\nx` }, 'url'],
    [{ token: 'a\r\nX-Evil: 1' }, 'token'],
    [{ authentication: { scheme: 'Bearer', credentials: 'päss☃' } }, 'authentication.credentials'],
    [{ authentication: { scheme: 'Bearer x' } }, 'authentication.scheme'],
    [{ authentication: { schemes: [], credentials: 'x' } }, 'authentication.schemes'],
  ])('refuses %j, which could not be delivered', (fields, field) => {
    expect(() => readCreatePushConfigRequest({ taskId: 't', url, ...fields })).toThrow(`${field} `);
  });
});
