// A handler that waits is not kept in memory. It runs again from the top, and has to come to the same place:
//
// - `ReplayRecord` is what the log says of earlier runs: the results of their steps, questions and waits.
// - `Repeats` gives each of these its key: its name, and how many of that name came before.
// - `ReplayOrder` hands results over one at a time, in the order of the log, on the first run as on a later
//   one. So parallel branches go on in the same order each time, and their repeats get the same numbers.
// - `HeldOutput` keeps back what a run publishes on its way to where the last one ended, since the caller has it.

export { HeldOutput } from './held-output.js';
export { ReplayOrder } from './order.js';
export { ReplayRecord, type Answer } from './record.js';
export { Repeats } from './repeats.js';
export type { StepLog } from './step-log.js';
export type { WaitState } from './wait-log.js';
