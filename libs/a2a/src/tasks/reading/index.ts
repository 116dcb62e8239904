export { conversationOf, messagesIn } from './conversation.js';
export { Cursor, shuttingDown, taskNotFound } from './cursor.js';
export { withoutFileBytes } from './event-size.js';
export { eventStream, openingOf, type Opening } from './event-stream.js';
export { cursorAt, listTasks, readCursor } from './listing.js';
export { referencedTasks } from './references.js';
export { untilSettled } from './settling.js';
