export { FREE_BYTES, memory, SMALL_BYTES } from './budget.js';
export { Download } from './download.js';
export { beforeHeavyTurns, heavyTurn } from './heavy-turn.js';
export { Hold, Lane, outOfMemory } from './lane.js';
export { noteRequest, weightOf, weightOfFold, weightOfRun, weightOfStructure } from './weight.js';
export { wholeFiles } from './whole-files.js';
