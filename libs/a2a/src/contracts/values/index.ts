// What every kind of schema needs: walking JSON values, and reporting what is wrong with them.
export { atTime, canBeStored, firstValue, keepGenerated, samplesOf, varies } from './generated.js';
export {
  checkNumber,
  CONTENT,
  safeCopy,
  isPlain,
  isWritableDate,
  MAX_DEPTH,
  readDateTime,
  readDay,
  checkJson,
  TOO_DEEP,
  type Properties,
} from './json-values.js';
export { indexed, DuplicateFinder } from './duplicates.js';
export { andThen, clip, isThenable, mustBeAmong, Report } from './report.js';
