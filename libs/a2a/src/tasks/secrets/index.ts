export { fillGaps, hasGap, secretsQuestion, sendAgain } from './gaps.js';
export { HIDDEN, lacksSecret, secretNamesOf, Secrets, strayParts } from './hide.js';
export { guardStandIns, parseMasked, usesSecret } from './stand-ins.js';
