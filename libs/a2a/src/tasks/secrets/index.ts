export { fillGaps, hasGap, secretsQuestion, sendAgain } from './gaps.js';
export { HIDDEN, lacksSecret, lacksSecretOf, secretNamesOf, Secrets, strayParts } from './hide.js';
export { guardStandIns, parseMasked, usesSecret } from './stand-ins.js';
