import { INTERRUPT, type CheckpointTuple, type Interrupt } from '@langchain/langgraph';
import type { Branches } from '../../tasks/workflow/index.js';

export interface GraphAnswer {
  asked: unknown;
  answer: unknown;
  mayRefuse: boolean;
}

const HEARD = 'langgraph:heard';

/** Whether a node that has written this is over. */
export function isResult(key: string): boolean {
  return key !== INTERRUPT && key !== '__resume__' && key !== '__error__';
}

/**
 * A node gets its answer only if it asks again. One that a deploy has rid of its `interrupt()`, as by raising a limit,
 * would go on against a "no". So such a node may neither begin new work nor finish.
 */
export class Refusals {
  /** The ids of the interrupts whose answers this leg has given to the graph. */
  readonly given = new Set<string | undefined>();
  /** By a refused interrupt's id, LangGraph's id of the unfinished node that raised it. */
  private readonly nodes = new Map<string, string>();

  constructor(
    private readonly branches: Branches,
    private readonly answers: ReadonlyMap<string | undefined, GraphAnswer>,
  ) {
    branches.beforeNewWork = (namespace) => this.assertHeard(namespace);
  }

  /** Each graph above a subgraph has its interrupts too. The innermost is read last. */
  onRead({ pendingWrites = [] }: CheckpointTuple): void {
    const finished = new Set(pendingWrites.flatMap(([node, key]) => (isResult(key) ? node : [])));
    for (const [node, key, value] of pendingWrites)
      for (const { id = '' } of key === INTERRUPT ? ([value].flat() as Interrupt<unknown>[]) : [])
        if (this.answers.get(id)?.mayRefuse && !finished.has(node) && !this.branches.recorded(HEARD, id))
          this.nodes.set(id, node);
  }

  /** To be awaited before a node's result is stored. */
  async onFinish(node: string): Promise<void> {
    for (const id of this.assertHeard(node)) await this.branches.record(HEARD, id);
  }

  /** Gives the refusals of the nodes whose ids are in `namespace`. */
  private assertHeard(namespace: string): string[] {
    const ids = [...this.nodes].flatMap(([id, node]) => (namespace.includes(node) ? id : []));
    for (const id of ids.filter((one) => !this.given.has(one))) {
      const question = JSON.stringify(this.answers.get(id)?.asked)?.slice(0, 200);
      this.branches.overrule(id, `A node went on without asking ${question}, whose answer may be a refusal.`);
    }
    return ids;
  }
}
