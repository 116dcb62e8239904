// The promises of a task that holds something, asks with a deadline, pays, sleeps and waits for events.
import { isFinal } from './view.mjs';

export function checkWaits({ caller, log, stored, notes }, fail, figures) {
  const count = (type) => log.filter((entry) => entry.type === type).length;
  if (count('event') < caller.notified || count('event') > 2) {
    fail('Each event is kept, once', `${count('event')} stored, ${caller.notified} acknowledged`);
  }
  if (count('unanswered') > 0 && (caller.answered || count('answer') > 0)) {
    fail(
      'An answer and its deadline do not both win',
      `the answer was ${caller.answered ? 'acknowledged' : 'stored'}`,
    );
  }
  const asked = log.find(({ question }) => question)?.question;
  const timedOut = log[log.findIndex(({ type }) => type === 'unanswered') + 1].status;
  if (count('unanswered') > 0 && Date.parse(timedOut.timestamp) < asked.until) {
    fail('No deadline passes early', timedOut.timestamp);
  }
  if (isFinal(stored.state)) return checkHold(log, stored, notes, fail, figures);

  const isOpen = ({ key }) => !log.some((entry) => entry.type === 'ended' && entry.key === key);
  const waits = log.filter((entry) => entry.type === 'begun' && isOpen(entry));
  const overdue = [...waits, log.at(-1).question].find((wait) => wait?.until < Date.now());
  if (overdue) fail('No timer is lost', JSON.stringify(overdue));
}

function checkHold(log, { state }, notes, fail, figures) {
  const keysOf = (what) => new Set(notes.filter((note) => note[0] === what).map((note) => note[3]));
  const [held, paid, released] = [keysOf('held'), keysOf('paid'), keysOf('released')];
  if (paid.size > 1) fail('Each payment has one key', [...paid].join(', '));
  if (paid.size > 0 && released.size > 0)
    fail('Nothing before a commit is undone', `${state}, paid and released`);
  if (paid.size > 0 && state === 'TASK_STATE_CANCELED') fail('No caller cancels after a commit', 'paid');

  const entriesOf = (name) => log.filter(({ key }) => key?.startsWith(`/"${name}"`));
  const isRecorded = entriesOf('hold').some(({ type, error }) => type === 'ended' && !error);
  // Nobody can tell whether an attempt that a crash cut short has paid, so its hold stays.
  const attempts = entriesOf('pay');
  const refusals = attempts.filter(({ error, uncertain }) => error && !uncertain).length;
  const mayHavePaid = paid.size > 0 || attempts.filter(({ type }) => type === 'begun').length > refusals;
  // A crash between a step's work and its record leaves no result to undo it with. The record has to say so.
  const isReported = !isRecorded && log.some((entry) => entry.type === 'undo' && entry.state === 'unknown');
  const isSettled = (key) => mayHavePaid || released.has(key) || isReported;
  if (held.size > 1 || ![...held].every(isSettled)) {
    fail('Each hold is either paid or released', `${state}, ${held.size} held, ${released.size} released`);
  }
  figures.keptAfterCommit += paid.size > 0 && state !== 'TASK_STATE_COMPLETED' ? 1 : 0;
  figures.undone += released.size;
  figures.undoUnknown += isReported ? 1 : 0;
}
