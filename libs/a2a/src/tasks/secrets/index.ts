export { fillGaps, hasGap, secretsQuestion } from './gaps.js';
export { guardMasks } from './guarded-masks.js';
export { HIDDEN, lacksSecret, secretNamesOf, Secrets } from './hide.js';
