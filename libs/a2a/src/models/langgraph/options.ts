import type { HumanMessage } from '@langchain/core/messages';
import type { RunnableConfig } from '@langchain/core/runnables';
import type { IncomingFile } from '../../content/incoming-file.js';
import type { GraphResult } from './output-mapper.js';

/** What the caller sent, as the `input` option of `runGraph` gets it. */
export interface GraphInput {
  /** The text parts, joined by newlines. */
  text: string;
  /** The data, checked by the skill's schema if it has one. */
  data: unknown;
  files: IncomingFile[];
  /** All of that as one message for a model. This reads the files. */
  toMessage(this: void): Promise<HumanMessage>;
}

/** Options of `runGraph`. */
export interface RunGraphOptions<State = Record<string, unknown>> {
  /** The graph's input, or a function that makes it. Default: `{ messages: [humanMessage] }`. */
  input?: Record<string, unknown> | ((input: GraphInput) => unknown);
  /** Turns the final state into the skill's result. Default: `defaultOutputMapper`. */
  outputMapper?: (state: State) => GraphResult | Promise<GraphResult>;
  /** The tools whose results may hold parts, or `false` for none. Default: all. */
  scanTools?: readonly string[] | false;
  /** The largest part taken from a tool's result, in bytes of JSON. Default: 3 MiB. */
  maxPartBytes?: number;
  /** Whether the models' tokens stream to the caller. With `false`, models are asked for whole answers. Default: unless middleware may rewrite them. */
  streaming?: boolean;
  /** Passed to the graph: `configurable`, `context`, `callbacks`, `recursionLimit` and so on. */
  config?: RunnableConfig & { context?: Record<string, unknown> };
}
