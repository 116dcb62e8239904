export { emitDataPartTool, emitFilePartTool } from './emit-tools.js';
export type { RunnableGraph } from './graph.js';
export type { GraphInput, RunGraphOptions } from './options.js';
export { defaultOutputMapper, type GraphResult } from './output-mapper.js';
export { runGraph } from './run-graph.js';
export { removeCheckpoints } from './threads.js';
