import { Logger } from '@nestjs/common';
import { jsonCopy } from '../../content/to-parts.js';
import { logError } from '../../telemetry/log-error.js';
import { traced } from '../../telemetry/spans.js';
import { stepNames, undoKeyOf } from '../format/index.js';
import { ownerOfKey } from '../handler/index.js';
import type { StepLog } from '../replay/index.js';
import { Run, type Catalog, type RunServices, type Undo } from '../workflow/index.js';
import { TaskWriter } from '../state/index.js';
import type { EndedTask } from './ended-task.js';

const ATTEMPTS = 10;
const FIRST_PAUSE_MS = 1000;
/** How long a handler gets to come to the end of what it has recorded. */
const RECALL_MS = 30_000;

export interface UndoSetup {
  services: RunServices;
  catalog: Catalog;
  /** Aborts when the app closes. */
  closing: AbortSignal;
}

/** Takes back the steps of a task that did not complete, the newest first. */
export class Undoing {
  private hasRecalled = false;
  private readonly logger = new Logger('A2aTask');

  /** `undos` are those that a live run has met. `underWay` are its steps that have yet to finish. */
  constructor(
    private readonly task: EndedTask,
    private readonly setup: UndoSetup,
    private readonly undos = new Map<string, Undo>(),
    private readonly underWay: ReadonlyMap<string, unknown> = new Map(),
  ) {}

  /** What it has to leave, the task's alarm brings to a process that can do it. */
  async perform(): Promise<void> {
    if (this.task.fold.status.state === 'TASK_STATE_COMPLETED') return;
    for (;;) {
      const step = this.task.fold.replay.toUndo().find(({ key }) => !this.underWay.has(key));
      if (!step || !(await this.undo(step))) return;
    }
  }

  /** Tells whether to go on. */
  private async undo(step: StepLog): Promise<boolean> {
    const { key } = step;
    if (step.state !== 'done')
      return this.giveUp(step, 'unknown', 'it was cut short, so it may have had its effect');
    if (!this.undos.has(key) && !this.hasRecalled && !(await this.recall())) return false;
    const undo = this.undos.get(key);
    if (!undo) return this.giveUp(step, 'unknown', 'the handler, run again, did not come to it');

    const { fold } = this.task;
    const attributes = { 'a2a.task.id': fold.id, 'a2a.step.name': stepNames(key).at(-1) };
    const idempotencyKey = undoKeyOf(ownerOfKey(fold, key), key);
    try {
      await traced('a2a undo', { attributes, carrier: fold.request.trace }, async () =>
        undo(jsonCopy(step.result), { idempotencyKey }),
      );
    } catch (error) {
      return this.pauseAfter(step, error);
    }
    await this.task.add({ type: 'undo', key, state: 'done' });
    return true;
  }

  private async pauseAfter(step: StepLog, error: unknown): Promise<boolean> {
    const { services, closing } = this.setup;
    const made = (step.undo?.attempts ?? 0) + 1;
    logError(error, `attempt ${made} to undo ${this.nameOf(step)}`);
    if (made >= ATTEMPTS) return this.giveUp(step, 'failed', `its undo has failed ${made} times`);
    await this.task.add({ type: 'undo', key: step.key, state: 'pending' });
    await services.clock.until(services.clock.now() + FIRST_PAUSE_MS * 2 ** (made - 1), closing);
    return !closing.aborted;
  }

  private async giveUp(step: StepLog, state: 'failed' | 'unknown', why: string): Promise<true> {
    this.logger.error(`Nothing will undo ${this.nameOf(step)}: ${why}. See to it by hand.`);
    await this.task.add({ type: 'undo', key: step.key, state });
    return true;
  }

  /** An undo is a closure, so it is had only by running the handler. Gives `false` if that is for another process. */
  private async recall(): Promise<boolean> {
    const { services, catalog, closing } = this.setup;
    const { agentId, skill: ref } = this.task.fold;
    const skill = catalog.find(agentId, ref);
    this.hasRecalled = true;
    if (!skill) return catalog.isRemoved(agentId, ref);
    const fold = await services.log.load(this.task.fold);
    if (!fold || closing.aborted) return false;

    const run = new Run(new TaskWriter(fold), services, 'recall');
    const end = (): void => run.interrupt({ kind: 'lost', reason: 'The task has ended.' });
    const timer = setTimeout(end, RECALL_MS).unref();
    skill.execute(run, {}).then(end, end);
    await run.done;
    clearTimeout(timer);
    for (const [key, undo] of run.branches.undos) if (!this.undos.has(key)) this.undos.set(key, undo);
    return true;
  }

  private nameOf({ key }: StepLog): string {
    return `the step ${JSON.stringify(stepNames(key).join(' / '))} of task ${this.task.fold.id}`;
  }
}
