import { Controller } from '@nestjs/common';
import {
  AgentSkill,
  CurrentTask,
  partsToText,
  TextPart,
  type A2aOptions,
  type Task,
  type TaskContext,
} from 'nest-a2a';
import { startApp, type SendOptions, type TestApp } from './app.js';
import { eventually } from './eventually.js';

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

type Handler = (task: TaskContext) => unknown;

/** Shared by all apps, so that a task keeps its handler from one to the next. */
const handlers: Handler[] = [];

/** An app whose one skill runs the handler that each task was started with. */
export async function startHandlerApp(options: Partial<A2aOptions> = {}, skill: object = {}) {
  @Controller()
  class Skills {
    @AgentSkill({ description: 'Does what the test says.', ...skill })
    work(@TextPart() index: string, @CurrentTask() task: TaskContext) {
      return handlers[Number(index)]!(task);
    }
  }
  const app: TestApp = await startApp({ controllers: [Skills], options });
  const run = (handler: Handler, sending?: SendOptions) => app.send(`${handlers.push(handler) - 1}`, sending);
  const launch = async (handler: Handler) =>
    (await run(handler, { configuration: { returnImmediately: true } })).id;
  const record = async (id: string) => (await app.tasks.get(id))!;
  /** Resolves once the task's run has ended at a question or a wait. */
  const waiting = (id: string) =>
    eventually(async () => {
      const { waitingFor } = await record(id);
      expect(waitingFor).not.toEqual([]);
      return waitingFor!;
    });
  async function untilItWaits(handler: Handler): Promise<string> {
    const id = await launch(handler);
    await waiting(id);
    return id;
  }
  const ended = async (id: string) => (await app.tasks.wait(id)).task;
  return { ...app, run, launch, record, waiting, untilItWaits, ended };
}

export type HandlerApp = Awaited<ReturnType<typeof startHandlerApp>>;

/** One such app for all the tests of a file. */
export function handlerApp(options?: Partial<A2aOptions>): HandlerApp {
  const app = {} as HandlerApp;
  beforeAll(async () => void Object.assign(app, await startHandlerApp(options)));
  afterAll(() => app.close());
  return app;
}

/** `advanceTime` waits seconds for each new try of a stuck task, also of one that an earlier test has left. */
export async function cancelStuck({ tasks }: TestApp): Promise<void> {
  for (const { task } of (await tasks.list({ stuck: true })).records) await tasks.cancel(task.id);
}

/** The text of a task's result, or else of its status. */
export function said({ artifacts, status }: Task): string {
  const response = artifacts?.find(({ artifactId }) => artifactId === 'response');
  return partsToText((response ?? status.message)?.parts ?? []);
}
