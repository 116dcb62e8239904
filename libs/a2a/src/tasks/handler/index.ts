export { storedFileId } from './attachments.js';
export { filesOf } from './bridge.js';
export { RunContext, type ResponseRules } from './context.js';
export { isLibraryError, originalOf } from './step-failure.js';
export { ownerOfKey } from './attempt.js';
