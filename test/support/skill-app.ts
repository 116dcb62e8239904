import { Controller, type INestApplication } from '@nestjs/common';
import {
  type A2aOptions,
  type A2aTasks,
  AgentSkill,
  AnyJson,
  CurrentTask,
  DataPart,
  type TaskContext,
  type TaskState,
} from 'nest-a2a';
import { filter, firstValueFrom } from 'rxjs';
import { startApp } from './app.js';

export interface SkillApp {
  app: INestApplication;
  /** The agent's. */
  url: string;
  tasks: A2aTasks;
  /** The id of the next task that gets into this state. */
  next(state: TaskState): Promise<string>;
}

/** A listening app whose one agent has one skill, `work`, which is this function. */
export async function skillApp(
  handler: (task: TaskContext, data: any) => unknown,
  {
    name = 'Worker',
    restarts = 0,
    ...options
  }: Partial<A2aOptions> & { name?: string; restarts?: number } = {},
): Promise<SkillApp> {
  @Controller()
  class Skills {
    @AgentSkill({ description: 'Does what the test says.', restarts })
    work(
      @CurrentTask() task: TaskContext,
      @DataPart({ type: AnyJson, optional: true }) data: unknown,
    ): unknown {
      return handler(task, data);
    }
  }
  const { app, url, tasks } = await startApp({ controllers: [Skills], agent: { name }, options });
  async function next(state: TaskState): Promise<string> {
    const events = tasks.events$.pipe(
      filter((event) => (event.statusUpdate ?? event.task)?.status.state === state),
    );
    const { statusUpdate, task } = await firstValueFrom(events);
    return statusUpdate?.taskId ?? task!.id;
  }
  return { app, url, tasks, next };
}

/** A promise that the test resolves. */
export function gate<T = void>(): Promise<T> & { open(value: T): void } {
  let open!: (value: T) => void;
  const opened = new Promise<T>((resolve) => (open = resolve));
  return Object.assign(opened, { open });
}
