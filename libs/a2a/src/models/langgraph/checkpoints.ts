import type { BaseCheckpointSaver, CheckpointTuple } from '@langchain/langgraph';
import { isResult } from './refusals.js';

/** What is added to the metadata of each checkpoint. */
export interface CheckpointStamp {
  /** The id of the caller's message, which names the turn. */
  messageId?: string;
  tenant: string | null;
  /** The skill that wrote it, and a digest of its graph's name, nodes and state keys. */
  writer: { skillId: string | undefined; graph: string };
  /** The ticket by which the task held the thread. */
  ticket?: string;
  /** The last checkpoints of other turns, which came while this one had stopped and are not in its state. */
  passed: string[];
}

export function stampOf(tuple: { metadata?: object } | undefined): CheckpointStamp | undefined {
  return (tuple?.metadata as { a2a?: CheckpointStamp } | undefined)?.a2a;
}

/**
 * A thread as one turn sees it: its own last checkpoint is the latest. Told to go back to a checkpoint that others
 * have followed, LangGraph would run the finished nodes of that step again.
 *
 * Answers that earlier runs stored are hidden, since LangGraph gives them to whatever `interrupt()` comes first.
 */
export class Checkpoints {
  /** The checkpoint that the graph is at. */
  headId: string | undefined;
  /** The nodes that have been given an answer through this object, by LangGraph's task id. */
  private readonly answered = new Set<string>();

  constructor(
    private readonly saver: BaseCheckpointSaver,
    private readonly threadId: string,
    readonly stamp: CheckpointStamp,
  ) {}

  /** By default the thread's latest, whichever turn wrote it. */
  get(checkpoint_id?: string, checkpoint_ns = ''): Promise<CheckpointTuple | undefined> {
    return this.saver.getTuple({ configurable: { thread_id: this.threadId, checkpoint_ns, checkpoint_id } });
  }

  /** The turn's last checkpoint, if it has one that is later than `afterId`. Not every checkpointer can filter. */
  async findOwn(afterId = '', checkpoint_ns = ''): Promise<string | undefined> {
    const thread = { configurable: { thread_id: this.threadId, checkpoint_ns } };
    for (let limit = 1, before; ; limit = Math.min(2 * limit, 64)) {
      let last: CheckpointTuple | undefined;
      for await (last of this.saver.list(thread, { limit, before })) {
        if (last.checkpoint.id <= afterId) return undefined;
        if (stampOf(last)?.messageId === this.stamp.messageId) return last.checkpoint.id;
      }
      if (!last) return undefined;
      before = last.config;
    }
  }

  /** The checkpointer for the graph. No node begins before `onStored` has resolved. */
  forGraph(
    signal: AbortSignal,
    hooks: { onRead?(tuple: CheckpointTuple): void; onStored?(): unknown; onFinish?(node: string): unknown },
  ): unknown {
    const { saver, answered, stamp } = this;
    const own: Partial<BaseCheckpointSaver> = {
      getTuple: async ({ configurable: { checkpoint_id: id, checkpoint_ns: ns } = {} }) => {
        if (!id && !ns && !this.headId) return undefined;
        let tuple = await this.get(id ?? (ns ? undefined : this.headId), ns);
        // Turns share the namespace of a subgraph that was compiled with `checkpointer: true`.
        const ownId = tuple && ns && !id && stamp.passed[0] && (await this.findOwn('', ns));
        if (ownId) tuple = await this.get(ownId, ns);
        if (!tuple) return undefined;
        hooks.onRead?.(tuple);
        const writes = tuple.pendingWrites?.filter(
          ([node, key]) => key !== '__resume__' || answered.has(node),
        );
        return { ...tuple, pendingWrites: writes };
      },
      // What nodes make of the end of a run, such as a tool's error, is no result.
      put: async (config, checkpoint, metadata, versions) => {
        signal.throwIfAborted();
        const stored = await saver.put(config, checkpoint, { ...metadata, a2a: stamp } as never, versions);
        if (!config.configurable?.checkpoint_ns) this.headId = checkpoint.id;
        await hooks.onStored?.();
        return stored;
      },
      putWrites: async (config, writes, node, ...rest) => {
        signal.throwIfAborted();
        if (writes.some(([key]) => key === '__resume__')) answered.add(node);
        if (hooks.onFinish && writes.some(([key]) => isResult(key))) await hooks.onFinish(node);
        return saver.putWrites(config, writes, node, ...rest);
      },
    };
    return new Proxy(saver, {
      get(_, key) {
        const value: unknown = Reflect.get(Object.hasOwn(own, key) ? own : saver, key);
        return typeof value === 'function' ? value.bind(saver) : value;
      },
    });
  }
}
