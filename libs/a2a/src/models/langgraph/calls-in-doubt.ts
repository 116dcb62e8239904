import type { BaseMessage } from '@langchain/core/messages';
import { ownerOf, reachesContext } from '../../tasks/caller.js';
import { TaskFailedException } from '../../tasks/exceptions.js';
import { branchIdOf, branchOf, digest, keyOf, stepLabel } from '../../tasks/format/index.js';
import { isInDoubt, type TaskFold } from '../../tasks/state/index.js';
import { mustNotRepeat, type Branch, type Run } from '../../tasks/workflow/index.js';
import { parsedIfJson } from '../../wire/json.js';
import { REPEATED_CALL } from '../input/repeated-call.js';
import { unfinishedCalls } from './history.js';

const CALL = 'langgraph:call';
const MAX_TASKS = 100;

/** The key of the record that says which call of a tool this step belongs to. */
function callKeyOf(stepKey: string): string {
  return keyOf(stepLabel(CALL), 0, branchIdOf([CALL, branchOf(stepKey)]));
}

/**
 * The digests of the tool calls that the conversation's other tasks have left in doubt, or done with no result in
 * these `histories`. One that has completed has decided its doubts, and so has the retry of one that failed.
 */
export async function callsInDoubt(
  { fold: own, services: { log } }: Run,
  histories: BaseMessage[][],
): Promise<unknown[]> {
  const { agentId, contextId, caller } = own;
  if (!reachesContext(caller, contextId)) return [];
  const unfinished = new Set<unknown>(histories.flatMap(unfinishedCalls).map(digest));
  const read = ({ journal, actions, input }: TaskFold): unknown[] =>
    actions.some(({ action }) => action === 'retried') ||
    (own.retry && input.messageId === own.input.messageId)
      ? []
      : journal.all
          .filter((one) => one.forkOf && mustNotRepeat(journal, one, ({ acts }) => acts))
          .flatMap((one) => {
            const call = journal.operations.get(callKeyOf(one.key))?.outcome?.value;
            return isInDoubt(one) || unfinished.has(call) ? [call] : [];
          });
  const calls: unknown[] = [];
  for (const head of await log.index.list({ agentId, contextId, ...ownerOf(caller) }, { limit: MAX_TASKS }))
    if (head.id !== own.id && head.state !== 'TASK_STATE_COMPLETED')
      calls.push(...((await log.view(head, read)) ?? []));
  return calls;
}

/** Lets a tool's branch begin no step if the same call is in doubt. A repeat has keys of its own, so it could pay twice. */
export function refuseRepeat(branch: Branch, name: unknown, input: string, inDoubt: unknown[]): void {
  const { run, beforeNewWork } = branch;
  branch.beforeNewWork = () => {
    beforeNewWork();
    const [key, value] = [callKeyOf(branch.peekKey(CALL)), digest([name, parsedIfJson(input)])];
    if (inDoubt.includes(value)) throw new TaskFailedException(REPEATED_CALL);
    // It follows no outcome, or a failure beside it would count as one that the task has gone on from.
    if (!run.fold.journal.operations.has(key))
      run.add({ type: 'ended', kind: 'step', key, at: Date.now(), inPassing: true, after: 0, value });
  };
}
