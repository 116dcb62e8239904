// The seed decides the tasks and the faults. How they interleave is up to the machine.
import { createHash } from 'node:crypto';

/** Longer than a lease of 15 s and the sweep that follows it. */
const PAUSE_MS = 20_000;
/** How far into the run the first process is paused. */
const PAUSE_AT = 0.3;

const HOUR = 60 * 60 * 1000;

const KINDS = ['echo', 'stream', 'stream', 'approve', 'approve', 'refund', 'refund', 'refund'];

/** Numbers from 0 up to 1, the same for the same seed. */
export function seeded(seed) {
  let n = 0;
  return () => createHash('sha256').update(`${seed} ${n++}`).digest().readUInt32BE() / 2 ** 32;
}

export function planTasks(seed, { tasks, durationMs }) {
  const random = seeded(`${seed} tasks`);
  const pick = (...choices) => choices[Math.floor(random() * choices.length)];
  return Array.from({ length: tasks }, (_, n) => {
    const kind = pick(...KINDS);
    const atMs = (n / tasks) * durationMs;
    const untilPause = durationMs * PAUSE_AT - atMs;
    const deadlineMs = pick(1000, 1000, HOUR);
    return {
      n,
      atMs,
      // The process that is about to be paused gets the messages, so that it has runs to lose.
      sendTo: untilPause > 0 && untilPause < 3000 ? 0 : undefined,
      kind,
      skillId: `${kind}-${pick('fragile', 'restarting', 'restarting', 'queued', 'queued')}`,
      input: { n, chunks: pick(3, 10, 20), pauseMs: pick(0, 30, 100, 150), deadlineMs, odd: '\0 😀 \ud800' },
      send: pick('streaming', 'blocking', 'immediate'),
      webhook: random() < 0.4,
      cancelAfterMs: kind !== 'echo' && random() < 0.2 ? random() * 1500 : undefined,
      // Some answers race with their deadline, and some never come.
      answerAfterMs: kind !== 'refund' || deadlineMs === HOUR ? 0 : pick(0, 900 + random() * 400, Infinity),
      eventsAfterMs: kind === 'refund' ? [random() * 1500, random() * 3000] : [],
    };
  });
}

/** The faults, each at its time. A paused process is spared the kills, so that it wakes to find its tasks gone. */
export function planFaults(seed, { kills, durationMs }, { processes, servers }) {
  const random = seeded(`${seed} faults`);
  const pause = processes > 1 && { type: 'pause', atMs: durationMs * PAUSE_AT, process: 0, forMs: PAUSE_MS };
  const faults = Array.from({ length: kills }, (_, n) => {
    const atMs = ((n + 0.2 + 0.6 * random()) / kills) * durationMs;
    const first = pause && atMs > pause.atMs - 5000 && atMs < pause.atMs + PAUSE_MS + 3000 ? 1 : 0;
    return { type: 'kill', atMs, process: first + Math.floor(random() * (processes - first)) };
  });
  const restarts = servers.map((server, n) => ({
    type: 'restart',
    atMs: durationMs * (0.6 + 0.2 * n),
    server,
    forMs: 2000,
  }));
  return [...faults, ...restarts, ...(pause ? [pause] : [])];
}
