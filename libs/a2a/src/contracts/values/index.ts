// What every kind of schema needs: walking JSON values, and reporting what is wrong with them.
export { isWritableDate, readDateTime, readDay } from './date-time.js';
export {
  checkNumber,
  copyOpen,
  isPlain,
  MAX_DEPTH,
  screen,
  TOO_DEEP,
  type Properties,
} from './json-values.js';
export { indexed, Repeats } from './repeats.js';
export { andThen, clip, isThenable, mustBeAmong, Report } from './report.js';

export { canBeStored, firstValue, samplesOf, varies } from './generated.js';
