// Compares what callers, subscribers and webhooks were told with what is stored.
import { checkWaits } from './check-waits.mjs';
import { apply, isFinal, NOTHING, textOf } from './view.mjs';

const RECOVERY_MS = 30_000;

/** Gives the broken promises, each with its cases, and figures that show what the faults hit. */
export function check({ callers, tasks, logs, webhooks, journal, crashes, outageMs }) {
  const problems = new Map();
  const report = (promise, detail) => problems.set(promise, [...(problems.get(promise) ?? []), detail]);
  const figures = {
    completed: 0,
    canceled: 0,
    failed: 0,
    rejected: 0,
    restarted: 0,
    cancelsTooLate: 0,
    keptAfterCommit: 0,
    undone: 0,
    undoUnknown: 0,
    streams: 0,
    slowestRecoveryMs: 0,
  };
  const notes = journal
    .split('\n')
    .filter(Boolean)
    .map((line) => line.split(' '))
    .sort((a, b) => Number(BigInt(a[4]) - BigInt(b[4])));
  const steps = checkSteps(notes, report);

  if (crashes > 0) report('No process ends by itself', `${crashes} did`);
  if (logs.size > callers.length) report('One task for each message', `${logs.size} for ${callers.length}`);

  for (const caller of callers) {
    const { id, plan } = caller;
    const fail = (promise, detail) => report(promise, `${id} (#${plan.n}, ${plan.skillId}): ${detail}`);
    for (const error of caller.errors) fail('No call is refused without cause', error);
    if (caller.ids.size > 1) fail('One task for each message', [...caller.ids].join(', '));
    const [task, log] = [tasks.get(id), logs.get(id)];
    if (!task || !log) {
      fail(id ? 'No acknowledged task is lost' : 'No task is stuck', 'it is not stored');
      continue;
    }
    const stored = apply(NOTHING, { task });
    if (plan.kind === 'refund')
      checkWaits({ caller, log, stored, notes: notes.filter((note) => note[1] === id) }, fail, figures);
    if (!isFinal(stored.state) || (!caller.done && caller.errors.length === 0)) {
      fail('No task is stuck', `it is ${stored.state}, and its caller last saw ${caller.told.at(-1).state}`);
      continue;
    }

    const stuck = log.find(({ type }) => type === 'stuck');
    if (stuck) fail('Every rerun gets back to where the last run stopped', stuck.message);

    const history = historyOf(log);
    const finals = log.filter((entry) => isFinal(entry.status?.state));
    if (finals.length !== 1 || finals[0] !== log.findLast(({ status, artifact }) => status ?? artifact)) {
      fail('Exactly one final state, and no event after it', history.map(({ state }) => state).join(' '));
    }
    if (caller.canceled && stored.state !== 'TASK_STATE_CANCELED') fail('A cancel is final', stored.state);
    const wrong = wrongResult(plan, task, stored, steps.get(id));
    if (wrong) fail('Each result is what its skill gives', wrong);

    for (const view of caller.told) {
      if (isFinal(view.state) ? !same(view, stored) : !history.some((past) => same(past, view))) {
        fail('Callers and subscribers rebuild what is stored', JSON.stringify({ view, stored }));
      }
    }
    const pushed = (webhooks.get(plan.n) ?? []).reduce(apply, NOTHING);
    if (plan.webhook && !same(pushed, stored)) {
      fail('Webhooks rebuild what is stored', JSON.stringify({ pushed, stored }));
    }

    const recoveryMs = slowestRecovery(log);
    if (recoveryMs > RECOVERY_MS + outageMs) fail('A lost run is taken over within 30 s', `${recoveryMs} ms`);
    figures.slowestRecoveryMs = Math.max(figures.slowestRecoveryMs, recoveryMs);
    figures[stored.state.replace('TASK_STATE_', '').toLowerCase()] += 1;
    figures.cancelsTooLate += caller.wasTooLate ? 1 : 0;
    figures.restarted += log.some(({ type }) => type === 'restart') ? 1 : 0;
    figures.streams += caller.told.filter(({ streamed }) => streamed).length;
  }
  if (figures.restarted === 0)
    report('The faults interrupt some runs', 'none was restarted, so this proves little');
  return { problems, figures };
}

const same = (a, b) => a.state === b.state && a.text === b.text;

const isAbandoned = (status) => textOf(status.message).startsWith('The process that ran this task stopped');

/** Every view that the task has passed through. */
function historyOf(log) {
  const views = [NOTHING];
  for (const entry of log) {
    if (entry.type === 'status') views.push(apply(views.at(-1), { statusUpdate: entry }));
    if (entry.type === 'artifact') views.push(apply(views.at(-1), { artifactUpdate: entry }));
  }
  return views.slice(1);
}

/** Gives each task's recorded step results. The times are from the machine's one monotonic clock. */
function checkSteps(notes, report) {
  const recorded = new Map();
  for (const [what, id, name, value] of notes) {
    const results = recorded.get(id) ?? {};
    if (name in results && (what === 'ran' || results[name] !== value)) {
      report(
        'No recorded step runs again',
        `${what} ${id} ${name} ${value}, after ${results[name]} was recorded`,
      );
    }
    if (what === 'recorded') recorded.set(id, { [name]: value, ...results });
  }
  return recorded;
}

function wrongResult(plan, task, { state, text }, steps = {}) {
  if (state === 'TASK_STATE_CANCELED') return plan.cancelAfterMs === undefined && 'nobody canceled it';
  if (state === 'TASK_STATE_REJECTED' && textOf(task.status.message) === 'Too late.') return false;
  if (state !== 'TASK_STATE_COMPLETED') {
    const excused = plan.skillId.endsWith('fragile') && isAbandoned(task.status);
    return !excused && `${state}: ${textOf(task.status.message)}`;
  }
  const expected = {
    echo: JSON.stringify(plan.input),
    stream: Array.from({ length: plan.input.chunks }, (_, n) => `${text.split(':')[0]}:${n} `).join(''),
    approve: [`yes-${plan.n}`, steps.reserve, steps.charge, steps.ship].join(' '),
    refund: `yes-${plan.n} event-0 event-1 in time ${steps.confirm}`,
  }[plan.kind];
  return text !== expected && JSON.stringify({ text, expected });
}

/** Counted from the start of the lost run, which is earlier than the death of its process. */
function slowestRecovery(log) {
  let slowest = 0;
  let previous;
  for (const [index, { type, status, at }] of log.entries()) {
    if (type === 'resumed') previous = at;
    if (!status) continue;
    const time = Date.parse(status.timestamp);
    if (log[index - 1].type === 'restart' || isAbandoned(status))
      slowest = Math.max(slowest, time - previous);
    previous = time;
  }
  return slowest;
}
