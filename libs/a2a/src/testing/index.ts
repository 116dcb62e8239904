export { advanceTime } from './advance-time.js';
export { describeTaskStore } from './describe-task-store.js';
export { testClient, type TestClientOptions } from './test-client.js';
