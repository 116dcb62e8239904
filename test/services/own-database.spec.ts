import type { StepFailedError } from 'nest-a2a';
import { Client } from 'pg';
import { handlerApp, said } from '../support/handler-app.js';
import { newDatabase } from './servers.js';

const agent = handlerApp();

it.each([
  ['times out', 'select pg_sleep(1)', true],
  ['loses its connection', 'select pg_terminate_backend(pg_backend_pid())', true],
  ['is refused', 'select 1 / 0', false],
])("knows whether a step's query that %s may have had its effect", async (_, sql, isUncertain) => {
  const client = new Client({
    connectionString: await newDatabase(),
    query_timeout: isUncertain ? 500 : 30_000,
  });
  await client.on('error', () => undefined).connect();
  const task = await agent.run((task) =>
    task
      .step('pay', () => client.query(sql), { commit: true })
      .catch((error: StepFailedError) => `${error.isUncertain}`),
  );
  await client.end();
  expect(said(task)).toBe(`${isUncertain}`);
});
