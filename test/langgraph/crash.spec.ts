import { fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, rmSync } from 'node:fs';
import { setTimeout as sleep } from 'node:timers/promises';
import { MemorySaver } from '@langchain/langgraph';
import { Controller } from '@nestjs/common';
import Sqlite from 'better-sqlite3';
import { AgentSkill, CurrentTask, TaskContext, type Task } from 'nest-a2a';
import { caller, startApp } from '../support/app.js';
import { bundle } from '../support/bundle.js';
import { said } from '../support/handler-app.js';
import { crashingStore } from '../support/programs/crashing-store.js';
import { sharedStore } from '../support/shared-store.js';
import { namesOf, runShape, shapes, type Shape, type Witness } from './generated-graph.js';

type Trace = Parameters<Witness>[];
const atOnce = { configuration: { returnImmediately: true } };
const isOver = ({ status }: Task) =>
  /COMPLETED|FAILED/.test(status.state) || /operators/.test(JSON.stringify(status));
const answerTo = (task: Task) =>
  task.status.state === 'TASK_STATE_INPUT_REQUIRED' && said(task).replace('?', '!');

function expectNoRepeat(shape: Shape, task: Task, trace: Trace) {
  const names = namesOf(shape);
  const finishedAt = (name?: string) =>
    trace.findIndex(([event, node]) => event === 'finished' && node === name);
  const keys = new Set(trace.flatMap(([event, node, key]) => (event === 'work' ? `${node} ${key}` : [])));
  const published = task.artifacts?.flatMap(
    ({ artifactId, parts }) => (artifactId !== 'response' && parts[0]!.text) || [],
  );
  expect({
    result: said(task),
    repeated: trace.filter(
      ([event, node], at) => event === 'start' && finishedAt(node) >= 0 && finishedAt(node) < at,
    ),
    keys: [keys.size, new Set([...keys].map((key) => key.split(' ')[1])).size],
    published: [...new Set(published)].sort((a, b) => a.localeCompare(b)),
  }).toEqual({ result: names.join(), repeated: [], keys: [names.length, names.length], published: names });
}

it('repeats no finished node of a generated graph, whichever write or node the process dies at', async () => {
  const [store, saver] = [sharedStore(), new MemorySaver()];
  const trials = new Map<string, { shape: Shape; left: number; trace: Trace }>();
  const byId = new Map<string, { left: number }>();
  const { view, dead } = crashingStore(
    store,
    ({ taskId, entries }) => {
      const trial = !entries.some((entry) => entry.startsWith('{"type":"message"')) && byId.get(taskId);
      return trial && trial.left-- === 0 ? 'before' : undefined;
    },
    () => undefined,
  );
  const appOn = (own: typeof store) => {
    @Controller()
    class Skills {
      @AgentSkill({ description: 'Runs a graph.', restarts: 5 })
      run(@CurrentTask() task: TaskContext) {
        const trial = trials.get(task.contextId)!;
        byId.set(task.id, trial);
        return runShape(trial.shape, task, saver, (...event) => {
          if (own === view && event[0] !== 'finished' && (dead.has(task.id) || trial.left-- === 0)) {
            dead.add(task.id);
            throw new Error('The process is dead.');
          }
          trial.trace.push(event);
        });
      }
    }
    return startApp({ controllers: [Skills], options: { store: own } });
  };
  const [survivor, mortal] = [await appOn(store), await appOn(view)];

  /** Gives how many points the task has passed. */
  async function tryDyingAt(shape: Shape, point: number) {
    const [contextId, trial] = [`trial ${trials.size}`, { shape, left: point, trace: [] }];
    trials.set(contextId, trial);
    let task = await mortal.send('Go', { contextId, ...atOnce });
    for (let app = mortal; !isOver(task); task = (await survivor.tasks.get(task.id))!.task) {
      if (app === mortal && dead.has(task.id)) {
        // Saves the wait for the lease to run out.
        await store.renew(await store.heads([task.id]), 1);
        app = survivor;
      }
      const answer = answerTo(task);
      await (answer ? app.send(answer, { taskId: task.id, ...atOnce }) : sleep(100));
    }
    expectNoRepeat(shape, task, trial.trace);
    return point - trial.left;
  }
  try {
    for (const shape of shapes(27, 2)) {
      const points = await tryDyingAt(shape, 1e6);
      dead.clear();
      await Promise.all(Array.from({ length: points }, (_, point) => tryDyingAt(shape, point)));
      // How writes are grouped varies a little.
      expect(dead.size).toBeGreaterThan(0.8 * points);
    }
  } finally {
    await Promise.all([mortal.close(), survivor.close()]);
  }
}, 300_000);

it('repeats no finished node after a real kill -9', async () => {
  const shape: Shape = [['plain', 'plain'], ['asking', 'subgraph'], ['plain']];
  const kills = ['finished n00', 'work n11b', 'finished n20'];
  const directory = await bundle('test/langgraph/killed-agent.ts');
  let agent!: ChildProcess;
  const start = async () => {
    agent = fork(`${directory}/agent.mjs`, [directory, JSON.stringify(shape), kills.shift() ?? ''], {
      execArgv: [],
    });
    return caller((await once(agent, 'message'))[0]);
  };
  try {
    let app = await start();
    let task = await app.send('Go', atOnce);
    while (!isOver(task)) {
      const answer = answerTo(task);
      if (agent.signalCode) {
        new Sqlite(`${directory}/tasks.db`)
          .exec('UPDATE a2a_heads SET due_at = 1 WHERE lease IS NOT NULL')
          .close();
        app = await start();
      } else if (answer) await app.send(answer, { taskId: task.id, ...atOnce });
      await sleep(100);
      task = await app.get(task.id).catch(() => ({ ...task, status: { state: 'TASK_STATE_WORKING' } }));
    }
    const lines = readFileSync(`${directory}/trace`, 'utf8').trim().split('\n');
    expectNoRepeat(
      shape,
      task,
      lines.map((line) => JSON.parse(line)),
    );
    expect([kills, agent.spawnargs.at(-1)]).toEqual([[], '']);
  } finally {
    agent.kill('SIGKILL');
    rmSync(directory, { recursive: true });
  }
}, 300_000);
