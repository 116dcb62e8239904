import { Logger } from '@nestjs/common';
import { untilAborted } from '../../platform/outbound/until-aborted.js';
import { logError } from '../../platform/telemetry/log-error.js';
import { traced } from '../../platform/telemetry/spans.js';
import { isRunOver, UsageError } from '../exceptions.js';
import { namesOf, undoKeyOf } from '../format/index.js';
import { hasGap } from '../secrets/index.js';
import { isDone, pendingUndos, type Operation } from '../state/index.js';
import {
  ownerOfKey,
  replayForHooks,
  taskErrorOf,
  type Catalog,
  type Hooks,
  type RunServices,
} from '../workflow/index.js';
import type { EndedTask } from './ended-task.js';

const CUT_SHORT = 'it was cut short, so it may have had its effect';
const LOST = `${CUT_SHORT} (should its process still finish it, it is undone then)`;
const WITHOUT_SECRETS = 'That run had no secrets, so check a secret only inside a step.';
const ATTEMPTS = 10;
const FIRST_PAUSE_MS = 1000;
const DEFAULT_TIMEOUT_MS = 60_000;

export interface UndoSetup {
  services: RunServices;
  catalog: Catalog;
  /** Aborts when the app closes. */
  closing: AbortSignal;
}

/**
 * Takes back the steps of a task that did not complete, the newest first, until one has to wait for its next attempt.
 * `hooks` are those that this process knows of. `underWay` are the steps of its last run that have yet to finish.
 */
export async function undoSteps(
  task: EndedTask,
  { services, catalog, closing }: UndoSetup,
  hooks: Map<string, Hooks>,
  underWay?: ReadonlyMap<string, unknown>,
): Promise<void> {
  const { clock, log } = services;
  const { id, agentId, skill: ref, request } = task.fold;
  let hasReplayed = false;
  let obstacle: string | undefined;

  const giveUp = async (key: string, state: 'failed' | 'unknown', reason: string): Promise<void> => {
    new Logger('A2aTask').error(`Nothing will undo ${nameOf(key)}: ${reason}. See to it by hand.`);
    await task.add({ type: 'undo', key, state, reason });
  };
  const nameOf = (key: string): string =>
    `the step ${JSON.stringify(namesOf(key).join(' / '))} of task ${id}`;

  /** Gives `false` if that is for another process. */
  async function findHooks(): Promise<boolean> {
    const skill = catalog.find(agentId, ref);
    hasReplayed = true;
    const fold = skill && (await log.load(task.fold));
    if (!fold || closing.aborted) return catalog.isRemoved(agentId, ref);
    // A guarded mask is no string, so the handler may not get as far with it.
    const lacksSecret = skill.input.lacksSecret(fold.data) || fold.journal.all.some(hasGap);
    const guarded = lacksSecret
      ? (await replayForHooks(skill, fold.copy(), services, { guardsMasks: true })).hooks
      : [];
    const replayed = await replayForHooks(skill, fold, services);
    obstacle = lacksSecret ? `${WITHOUT_SECRETS} ${replayed.obstacle ?? ''}`.trim() : replayed.obstacle;
    for (const [key, found] of [...guarded, ...replayed.hooks]) {
      if (!hooks.has(key)) hooks.set(key, found);
      // A step that has become a commit since it was done is one all the same.
      const step = task.fold.journal.operations.get(key);
      if (found.commit && step?.outcome && !step.commit)
        await task.add({ type: 'begun', kind: 'step', key, commit: true });
    }
    return true;
  }

  async function attempt(step: Operation): Promise<void> {
    const { key } = step;
    const { undo, timeoutMs = DEFAULT_TIMEOUT_MS } = hooks.get(key) ?? {};
    const made = (step.undo?.attempts ?? 0) + 1;
    // Only a rollback could bring it back.
    if (!undo && !step.undo?.isLost) await task.add({ type: 'begun', kind: 'step', key, undo: false });
    try {
      if (!undo)
        throw new Error(`the handler, run again, did not come to it${obstacle ? `: ${obstacle}` : ''}`);
      const attributes = { 'a2a.task.id': id, 'a2a.step.name': namesOf(key).at(-1) };
      const given = { idempotencyKey: undoKeyOf(ownerOfKey(task.fold, key), key) };
      const signal = AbortSignal.timeout(Math.ceil(timeoutMs));
      const withSignal = Object.defineProperty(given, 'signal', { value: signal }) as typeof given & {
        signal: AbortSignal;
      };
      await traced('a2a undo', { attributes, carrier: request.trace }, () =>
        untilAborted(Promise.resolve(undo(step, withSignal)), signal),
      );
    } catch (error) {
      logError(error, `attempt ${made} to undo ${nameOf(key)}`);
      const reason = isRunOver(error)
        ? 'it uses its task, which has ended. An undo has no steps, and calls an agent with no parent'
        : taskErrorOf(error).message;
      if (made >= ATTEMPTS || error instanceof UsageError)
        return giveUp(key, undo ? 'failed' : 'unknown', reason);
      return task.add({
        type: 'undo',
        key,
        state: 'pending',
        reason,
        retryAt: clock.now() + FIRST_PAUSE_MS * 2 ** (made - 1),
      });
    }
    await task.add({ type: 'undo', key, state: 'done' });
  }

  for (;;) {
    const step = pendingUndos(task.fold).find(({ key }) => !underWay?.has(key));
    if (!step || (step.undo?.retryAt ?? 0) > clock.now()) return;
    if (!isDone(step)) await giveUp(step.key, 'unknown', step.running ? LOST : CUT_SHORT);
    else if (hooks.has(step.key) || hasReplayed) await attempt(step);
    else if (!(await findHooks())) return;
  }
}
