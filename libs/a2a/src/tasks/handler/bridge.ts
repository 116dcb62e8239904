import type { Content } from '../../content/content.js';
import type { IncomingFile } from '../../content/incoming-file.js';
import { kindOf } from '../../content/parts.js';
import { incomingFile } from '../../content/read-file.js';
import type { InputRequest } from '../../wire/extensions/structured-input.js';
import type { JsonValue } from '../../wire/json.js';
import type { Part } from '../../wire/types.js';
import { givenKey, stepLabel, type WatchedChild } from '../format/index.js';
import { wholeFiles } from '../../back-pressure/index.js';
import { threadIdOf, type RelayedAnswer, type Run, type RunInternals } from '../workflow/index.js';
import { askOrRecall } from './asking.js';
import type { Scope } from './scope.js';
import { runStep } from './steps.js';
import { handled } from './unawaited.js';

/** How long a run stays with a child for which it may suspend. */
const STAY_MS = 2000;

/** The files among these parts, read through the outbound guard for as long as the run lasts. */
export function filesOf(run: Run, parts: readonly Part[]): IncomingFile[] {
  const { outbound, limits } = run.services;
  const { makeRoom } = wholeFiles;
  const access = { outbound, maxBytes: limits.fileBytes, makeRoom, signal: (): AbortSignal => run.signal };
  return parts.filter((part) => kindOf(part) === 'file').map((part) => incomingFile(part, access));
}

/** The `RunInternals` of the handler whose scope is `root`. */
export function bridgeTo(root: Scope, data: unknown): RunInternals {
  const { run } = root;
  const { id, agentId, contextId, caller, input, replay } = run.fold;
  const relayFrom = async (
    child: WatchedChild | undefined,
    key: string,
    content: Content,
    form?: InputRequest,
  ): Promise<RelayedAnswer | undefined> => {
    const answeredBy = form?.fromPerson ? 'person' : undefined;
    const { id, schema, askedBy, answerFrom } = form ?? {};
    const reply = await askOrRecall(root.current, {
      id: child && id,
      key,
      content,
      schema,
      answeredBy,
      answerFrom: answerFrom === 'person' ? undefined : answerFrom,
      askedBy,
      child,
      open: true,
    });
    return reply && { parts: reply.parts, data: reply.value as JsonValue | undefined };
  };
  return {
    threadId: threadIdOf({
      id: run.fold.retry?.keysOf ?? id,
      agentId,
      contextId,
      callerId: caller?.id ?? null,
    }),
    data,
    peers: run.services.peers,
    files: () => filesOf(run, input.parts),
    hasStep: (name) => {
      const { repeats, keys } = root.current;
      return replay.steps.get(repeats.peek(stepLabel(name, keys?.at(-1))))?.position !== undefined;
    },
    inOrder: (work) => root.current.order.first(work),
    isInherited: (callId) => run.fold.retry?.openCalls?.includes(callId) ?? false,
    hasInheritedAnswer: (key) => {
      const latest = [...replay.answers].findLast(([stored]) => givenKey(stored) === key);
      return latest !== undefined && latest[1].position < run.fold.retriedAt;
    },
    hasEnded: () => run.hasTaskEnded(),
    trackChild: (child, open) => {
      run.add({ type: 'child', child, open });
      return handled(run.stored());
    },
    followChild: (name, work, suspend) => followChild(root.current, name, work, suspend),
    relay: (key, content, form) => relayFrom(undefined, key, content, form) as Promise<RelayedAnswer>,
    relayFrom,
  };
}

async function followChild<T>(
  scope: Scope,
  name: string,
  work: (leave: AbortSignal) => Promise<T>,
  suspend: boolean,
): Promise<T> {
  const { run } = scope;
  if (suspend) {
    scope.assertCanWait('A call with suspend: true');
  }
  return runStep(scope, name, async () => {
    const leaving = new AbortController();
    const leave = (): void => leaving.abort();
    const timer = suspend ? setTimeout(leave, STAY_MS) : undefined;
    // A sibling's question does not wait for this child, unless a step around it has to finish.
    const stops = [run.on('close', () => run.isWaiting && !scope.keys && leave())];
    if (suspend) stops.push(run.on('hurry', leave));
    try {
      return await work(leaving.signal);
    } finally {
      clearTimeout(timer);
      for (const stop of stops) stop();
    }
  });
}
