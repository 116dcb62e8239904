// The promises of a task that holds something, asks with a deadline, sleeps and waits for events.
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

  const { waits = [], question } = log.findLast((entry) => entry.type !== 'event');
  const overdue = [...waits, question].find((wait) => wait?.until < Date.now());
  if (overdue) fail('No timer is lost', JSON.stringify(overdue));
}

function checkHold(log, { state }, notes, fail, figures) {
  const keysOf = (what) => new Set(notes.filter((note) => note[0] === what).map((note) => note[3]));
  const [held, released] = [keysOf('held'), keysOf('released')];
  const isRecorded = log.some(({ type, key }) => type === 'step' && key.startsWith('/"hold"'));
  // A crash between a step's work and its record leaves no result to undo it with. The record has to say so.
  const isReported = !isRecorded && log.some((entry) => entry.type === 'undo' && entry.state === 'unknown');
  const isConfirmed = state === 'TASK_STATE_COMPLETED';
  const isSettled = (key) => (isConfirmed ? !released.has(key) : released.has(key) || isReported);
  if (held.size > 1 || ![...held].every(isSettled)) {
    fail(
      'Each hold is either confirmed or released',
      `${state}, ${held.size} held, ${released.size} released`,
    );
  }
  figures.undone += released.size;
  figures.undoUnknown += isReported ? 1 : 0;
}
