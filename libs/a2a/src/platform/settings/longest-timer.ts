/** Node fires a timer that is set further ahead than this at once. */
export const LONGEST_TIMER_MS = 2 ** 31 - 1;
