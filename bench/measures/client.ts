import assert from 'node:assert/strict';
import type { Task } from 'nest-a2a';
import { connectAgent } from 'nest-a2a/client';
import { scoreLead as contract } from '../../src/sales/sales.contracts.js';
import { alternate, assertScored, HEADERS, LEAD, median, SCORE, scoreLead } from '../load.js';
import type { Processes } from '../processes.js';
import { figure, type Row } from '../row.js';

const CALLERS = 8;
const CALLS_EACH = 125;

/** The CPU time of the calling process alone. `fetch` sends the same message, and checks no contract. */
export async function client(processes: Processes): Promise<Row[]> {
  const server = await processes.server('nest-a2a');
  const url = `${server.origin}/a2a`;
  const agent = connectAgent({ url });
  const { body } = scoreLead(server);
  const microseconds = (call: () => Promise<void>) => async (): Promise<number> => {
    const before = process.cpuUsage();
    const caller = async (): Promise<void> => {
      for (let count = 0; count < CALLS_EACH; count++) await call();
    };
    await Promise.all(Array.from({ length: CALLERS }, caller));
    const { user, system } = process.cpuUsage(before);
    return (user + system) / (CALLERS * CALLS_EACH);
  };
  const results = await alternate(5, {
    typed: microseconds(async () => assert.equal(JSON.stringify(await agent.call(contract, LEAD)), SCORE)),
    plain: microseconds(async () => {
      const response = await fetch(url, { method: 'POST', headers: HEADERS, body: body() });
      assertScored(((await response.json()) as { result: { task: Task } }).result.task);
    }),
  });
  const [typed, plain] = [median(results.typed), median(results.plain)];
  return [
    {
      work: 'The typed client, CPU for a call',
      figures: `${figure(typed)} against ${figure(plain)} µs`,
      value: typed / plain,
      unit: '× fetch',
      target: { atMost: 1.5 },
    },
  ];
}
