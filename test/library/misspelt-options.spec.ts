import {
  A2aModule,
  content,
  DataPart,
  diskStorage,
  Emits,
  FileParts,
  memoryStore,
  partsToFiles,
  TaskRejectedException,
} from 'nest-a2a';
import { emitDataPartTool } from 'nest-a2a/ai';
import { bullmq } from 'nest-a2a/bullmq';
import { A2aClientModule, defineSkill, verifyPush } from 'nest-a2a/client';
import { emitDataPartTool as emitDataPartGraphTool, runGraph } from 'nest-a2a/langgraph';
import { postgresStore } from 'nest-a2a/postgres';
import { sqliteStore } from 'nest-a2a/sqlite';
import { s3Storage } from 'nest-a2a/s3';
import { testClient } from 'nest-a2a/testing';
import { z } from 'zod';
import { startApp } from '../support/app.js';
import { durableSkills } from '../support/durable-skills.js';
import { handlerApp } from '../support/handler-app.js';

const app = handlerApp();
const [file] = partsToFiles([{ raw: 'aGk=' }]);
const withCard = (card: object) => startApp({ controllers: [durableSkills('only')], agent: { card } });
const bearer = { httpAuthSecurityScheme: { scheme: 'Bearer' } };

/** Where options are given, a misspelt one, and a call that has it among them. */
const CALLS: [string, string, (wrong: any) => unknown][] = [
  ['A2aModule.forRootAsync', 'injects', (wrong) => A2aModule.forRootAsync(wrong)],
  ['card', 'security', (wrong) => withCard(wrong)],
  ['card.provider', 'organisation', (provider) => withCard({ provider })],
  ['card.extensions', 'require', (wrong) => withCard({ extensions: [{ uri: 'urn:a', ...wrong }] })],
  [
    'card.securitySchemes',
    'in',
    (apiKeySecurityScheme) => withCard({ securitySchemes: { key: { apiKeySecurityScheme } } }),
  ],
  [
    'card.securityRequirements',
    'scopes',
    (wrong) =>
      withCard({ securitySchemes: { bearer }, securityRequirements: [{ schemes: { bearer: wrong } }] }),
  ],
  ['@DataPart', 'optinal', (wrong) => DataPart({ type: z.object({}), ...wrong })],
  ['@FileParts', 'accepts', (wrong) => FileParts(wrong)],
  ["@Emits('data')", 'schema', (wrong) => Emits('data', wrong)],
  ["@Emits('file')", 'type', (wrong) => Emits('file', wrong)],
  ['content', 'file', (wrong) => content(wrong)],
  [
    'a file in content',
    'mimeType',
    (wrong) => content({ files: [{ name: 'a', bytes: Buffer.from('a'), ...wrong }] }),
  ],
  ['content with no wrapper', 'reason', (wrong) => new TaskRejectedException(wrong)],
  ['IncomingFile.bytes', 'header', (wrong) => file!.bytes(wrong)],
  ['IncomingFile.text', 'header', (wrong) => file!.text(wrong)],
  ['IncomingFile.stream', 'header', (wrong) => file!.stream(wrong)],
  ['memoryStore', 'max', (wrong) => memoryStore(wrong)],
  ['sqliteStore', 'tablePrefx', (wrong) => sqliteStore({ path: ':memory:', ...wrong })],
  ['postgresStore', 'url', (wrong) => postgresStore(wrong)],
  ['A2aTasks.list', 'caller', (wrong) => app.tasks.list(wrong)],
  ['A2aTasks.erase', 'tenantId', (wrong) => app.tasks.erase({ callerId: 'ann', ...wrong })],
  ['partsToFiles', 'alow', (wrong) => partsToFiles([], wrong)],
  ['s3Storage', 'folder', (wrong) => s3Storage(wrong)],
  ['bullmq', 'workers', (wrong) => bullmq(wrong)],
  ['verifyPush', 'maxAge', (wrong) => verifyPush({ headers: {}, body: '' }, wrong)],
  ['diskStorage', 'dir', (wrong) => diskStorage(wrong)],
  ['A2aTasks.answer', 'questionID', (wrong) => app.tasks.answer('id', 'yes', wrong)],
  ['A2aTasks.cancel', 'user', (wrong) => app.tasks.cancel('id', wrong)],
  ['A2aTasks.notify', 'idempotencyKey', (wrong) => app.tasks.notify('id', 'paid', 1, wrong)],
  ['A2aTasks.wait', 'timeoutMs', (wrong) => app.tasks.wait('id', wrong)],
  ['A2aClientModule.registerAsync', 'injects', (wrong) => A2aClientModule.registerAsync(wrong)],
  ['defineSkill', 'outputs', (wrong) => defineSkill({ id: 'score', ...wrong })],
  ['testClient', 'header', (wrong) => testClient(app.app, wrong)],
  ['runGraph', 'scanTool', (wrong) => runGraph({} as never, {} as never, wrong)],
  ["nest-a2a/ai's emitDataPartTool", 'mimeType', (wrong) => emitDataPartTool(wrong)],
  ["nest-a2a/langgraph's emitDataPartTool", 'mimeType', (wrong) => emitDataPartGraphTool(wrong)],
];

it.each(CALLS)('%s refuses the misspelt option %s', async (_, name, call) => {
  await expect((async () => call({ [name]: true }))()).rejects.toThrow(`There is no option "${name}"`);
});

it('takes a spread of content() as its fields', () => {
  expect(JSON.stringify(content({ ...content({ text: 'a' }), data: 1 }))).toBe('{"text":"a","data":1}');
});
