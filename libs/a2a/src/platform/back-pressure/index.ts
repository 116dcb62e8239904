// Each request is within the limits, but many at once could still fill the heap or stop the event loop.
// - `budget.ts` gives each kind of work a part of the heap, as a `Semaphore` of bytes, and `weight.ts` estimates those bytes.
// - `downloads.ts` is for what has no known size, and `cache.ts` for what need not be kept at all.
// - `event-loop.ts` spaces out the synchronous work on large values.
export { FREE_BYTES, memory, SMALL_BYTES } from './budget.js';
export { MemoryCache } from './cache.js';
export { JsonDownload, wholeFiles } from './downloads.js';
export { runBeforeBlocking, yieldBeforeBlocking } from './event-loop.js';
export { outOfMemory, Permit, Semaphore } from './semaphore.js';
export { noteRequest, weightOf, weightOfFold, weightOfRun, weightOfStructure } from './weight.js';
