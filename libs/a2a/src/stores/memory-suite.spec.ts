import { describeTaskStore } from '../testing/describe-task-store.js';
import { memoryStore } from './memory-store.js';

describeTaskStore(() => memoryStore());
