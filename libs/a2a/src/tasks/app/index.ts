export { A2aTasks, EngineTasks, type OpenQuestion, type TaskQuery, type TaskRecord } from './a2a-tasks.js';
