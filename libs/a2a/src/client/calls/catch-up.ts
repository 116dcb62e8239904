import { isDeepStrictEqual } from 'node:util';
import { joinText } from '../../tasks/state/index.js';
import { isActive } from '../../wire/states.js';
import type { Artifact, Part, Task, TaskEvent } from '../../wire/types.js';

/**
 * A snapshot as the updates that lead to it from what a subscriber has had. So a stream is always one task and then its
 * updates, with nothing lost or repeated, also after a break and from an agent that is polled.
 */
export function catchUp(known: Task | undefined, now: Task, hasOpened: boolean): TaskEvent[] {
  const { id: taskId, contextId, status } = now;
  const unseen = new Map(known?.artifacts?.map((artifact) => [artifact.artifactId, artifact]));
  const updates: TaskEvent[] = [];
  const update = (artifact: Artifact, append?: true): void =>
    void updates.push({ artifactUpdate: { taskId, contextId, artifact, ...(append && { append }) } });

  for (const artifact of now.artifacts ?? []) {
    const before = unseen.get(artifact.artifactId);
    unseen.delete(artifact.artifactId);
    const parts = before && addedParts(joined(before.parts), joined(artifact.parts));
    if (!parts) update(artifact);
    else if (parts.length > 0) update({ ...artifact, parts }, true);
  }
  // The snapshot of a task under way may leave its large artifacts for later.
  if (!isActive(status.state)) for (const gone of unseen.values()) update({ ...gone, parts: [] });

  const ending = { statusUpdate: { taskId, contextId, status } };
  if (hasOpened) return isDeepStrictEqual(status, known?.status) ? updates : [...updates, ending];
  if (updates.length === 0) return [{ task: now }];
  const opening: Task = { ...now, status: { state: 'TASK_STATE_WORKING' }, artifacts: known?.artifacts };
  return [{ task: opening }, ...updates, ending];
}

/** `undefined` if `after` does not begin with `before`. */
function addedParts(before: Part[], after: Part[]): Part[] | undefined {
  const end = before.length - 1;
  if (!before.slice(0, -1).every((part, at) => isDeepStrictEqual(part, after[at]))) return undefined;
  const [last, grown, rest] = [before[end], after[end], after.slice(end + 1)];
  if (isDeepStrictEqual(last, grown)) return rest;
  if (last?.text === undefined || !grown?.text?.startsWith(last.text)) return undefined;
  return [{ ...grown, text: grown.text.slice(last.text.length) }, ...rest];
}

/** Agents differ in whether they store a text whole or as its chunks. */
function joined(parts: Part[]): Part[] {
  const result: Part[] = [];
  for (const part of parts) {
    const whole = result.length > 0 && joinText(result.at(-1) as Part, part);
    if (whole) result.pop();
    result.push(whole || part);
  }
  return result;
}
