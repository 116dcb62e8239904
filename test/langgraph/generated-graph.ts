import { Annotation, interrupt, START, StateGraph, type BaseCheckpointSaver } from '@langchain/langgraph';
import fc from 'fast-check';
import type { TaskContext } from 'nest-a2a';
import { runGraph } from 'nest-a2a/langgraph';

type Kind = 'plain' | 'asking' | 'subgraph';
/** Layers of nodes that run in parallel. */
export type Shape = Kind[][];

export const shapes = (seed: number, numRuns: number): Shape[] => {
  const layer = fc.array(fc.constantFrom<Kind>('plain', 'asking', 'subgraph'), {
    minLength: 1,
    maxLength: 2,
  });
  return fc.sample(fc.array(layer, { minLength: 2, maxLength: 3 }), { seed, numRuns });
};

/** The names of the nodes that do work, sorted. */
export const namesOf = (shape: Shape): string[] =>
  shape.flatMap((layer, row) =>
    layer.flatMap((kind, column) =>
      (kind === 'subgraph' ? ['a', 'b'] : ['']).map((end) => `n${row}${column}${end}`),
    ),
  );

/** Hears of `start`, `work` and `finished`, the last once a node's result is stored. It may end the process. */
export type Witness = (event: string, node?: string, key?: string) => void;

const State = Annotation.Root({
  done: Annotation<string[]>({ reducer: (all, more) => [...new Set([...all, ...more])], default: () => [] }),
});

/** Each node does a step of the same name and publishes its result, and the graph answers with them all. */
export function runShape(shape: Shape, task: TaskContext, saver: BaseCheckpointSaver, witness: Witness) {
  const nodeOf = (name: string, asks: boolean) => async () => {
    witness('start', name);
    const result = await task.step(
      'work',
      ({ idempotencyKey }) => (witness('work', name, idempotencyKey), name),
    );
    if (asks && interrupt(`${name}?`) !== `${name}!`) throw new Error("It got another question's answer.");
    await task.emit(result);
    return { done: [result] };
  };
  const builder: any = new StateGraph(State);
  shape.forEach((layer, row) =>
    layer.forEach((kind, column) => {
      const name = `n${row}${column}`;
      const inner = () =>
        new StateGraph(State)
          .addSequence([
            ['a', nodeOf(`${name}a`, false)],
            ['b', nodeOf(`${name}b`, column === 1)],
          ])
          .addEdge(START, 'a')
          .compile();
      builder.addNode(name, kind === 'subgraph' ? inner() : nodeOf(name, kind === 'asking'));
      builder.addEdge(shape[row - 1]?.map((_, before) => `n${row - 1}${before}`) ?? START, name);
    }),
  );
  const checkpointer = Object.create(saver) as BaseCheckpointSaver;
  checkpointer.put = (...args) => (witness('put'), saver.put(...args));
  checkpointer.putWrites = async (config, writes, ...rest) => {
    witness('put');
    await saver.putWrites(config, writes, ...rest);
    const names = writes.flatMap(([channel, value]) => (channel === 'done' ? (value as string[]) : []));
    if (names.length === 1) witness('finished', names[0]);
  };
  return runGraph<typeof State.State>(builder.compile({ checkpointer }), task, {
    input: { done: [] },
    outputMapper: ({ done }) => done.toSorted().join(),
  });
}
