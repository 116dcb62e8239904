export { conversationOf, messagesIn, referencedTasks } from './other-tasks.js';
export { Cursor, shuttingDown, taskNotFound, untilSettled } from './cursor.js';
export { withoutFileBytes } from './event-size.js';
export { eventStream, openingOf, type Opening } from './event-stream.js';
export { cursorAt, listTasks, readCursor } from './listing.js';
