import assert from 'node:assert/strict';
import type { JsonObject, Task } from 'nest-a2a';
import { alternate, load, median, message, post, resultIn, rpc, scoreLead, type Exchange } from '../load.js';
import type { Processes } from '../processes.js';
import { figure, type Row } from '../row.js';

/** Enough for the compiler to settle, and for the memory store to be full and evicting. */
const WARM_UP_CALLS = 15_000;
const PATH = '/teams/7/score';

export async function route(processes: Processes): Promise<Row[]> {
  return [await routeOn(processes, 'Fastify'), await routeOn(processes, 'Express')];
}

async function routeOn(processes: Processes, adapter: string): Promise<Row> {
  const start = () => processes.server('route', { adapter });
  // A process each, so that the route does not pay for collecting the skill's tasks.
  const [restServer, skillServer] = [await start(), await start()];
  const lead = scoreLead({ ...restServer, kind: 'plain' }).body();
  const response = await post(restServer, lead, PATH);
  const score = await response.body.text();
  assert.equal(response.statusCode, 200, score);

  const data = { team: 7, ...(JSON.parse(lead) as JsonObject) };
  const overRest: Exchange = { path: PATH, body: () => lead, check: (answer) => assert.equal(answer, score) };
  const asSkill: Exchange = {
    path: '/a2a',
    body: () => rpc('SendMessage', message('score-lead', { data })),
    check(answer) {
      const { artifacts } = resultIn<{ task: Task }>(answer).task;
      assert.equal(JSON.stringify(artifacts?.[0]?.parts[0]?.data), score);
    },
  };
  await load(restServer, overRest, { calls: WARM_UP_CALLS });
  await load(skillServer, asSkill, { calls: WARM_UP_CALLS });
  const results = await alternate(5, {
    rest: () => load(restServer, overRest, { ms: 2000 }),
    skill: () => load(skillServer, asSkill, { ms: 2000 }),
  });
  const [rest, skill] = [results.rest, results.skill].map((all) =>
    median(all.map(({ perSecond }) => perSecond)),
  ) as [number, number];
  return {
    work: `a \`@RouteSkill\` on ${adapter}, memory store`,
    figures: `${figure(skill)} against ${figure(rest)} calls/s`,
    value: skill / rest,
    unit: '× its own route',
    target: { atLeast: 0.6 },
  };
}
