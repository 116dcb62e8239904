import { BaseCallbackHandler } from '@langchain/core/callbacks/base';
import type { CallbackManager } from '@langchain/core/callbacks/manager';
import { getConfig } from '@langchain/langgraph';
import { UsageError } from '../../tasks/exceptions.js';
import type { Branch, Branches } from '../../tasks/workflow/index.js';
import { refuseRepeat } from './calls-in-doubt.js';
import type { CallbackArgs } from './graph.js';

/** Makes each node, and each call of a tool, a branch whose steps a later run finds again without the other nodes. */
export class NodeScopes extends BaseCallbackHandler {
  name = 'nest-a2a steps';
  override awaitHandlers = true;
  /** By LangChain's run id. A node's namespace is made from its checkpoint's id, so it is the same on every run. */
  private readonly runs = new Map<string | undefined, { node: string; branch: Branch; isOwner: boolean }>();
  private readonly begun = new Set<string>();
  /** The runs of tools that extend `StructuredTool`, while they are under way. LangChain gives those no async context. */
  private readonly classTools = new Set<string>();

  constructor(
    private readonly branches: Branches,
    private readonly inDoubt: unknown[],
  ) {
    super();
    branches.locate(() => {
      const callbacks = getConfig()?.callbacks as Partial<CallbackManager> | undefined;
      return this.runs.get(callbacks?.getParentRunId?.())?.branch;
    });
  }

  override handleChainStart(...[, , runId, parentId, , metadata]: CallbackArgs<'handleChainStart'>): void {
    const node = metadata?.langgraph_checkpoint_ns;
    const parent = this.runs.get(parentId);
    if (typeof node !== 'string') return;
    if (parent?.node === node) return void this.runs.set(runId, { ...parent, isOwner: false });
    // A node that begins twice has a retry policy.
    this.runs.set(runId, { node, branch: this.branches.open(node, this.begun.has(node)), isOwner: true });
    this.begun.add(node);
  }

  override handleToolStart(...[, input, runId, parentId, , , name]: CallbackArgs<'handleToolStart'>): void {
    const parent = this.runs.get(parentId);
    if (!parent) return;
    if (name === undefined) this.refuseCommits(parent.branch, runId);
    const branch = parent.branch.fork(`${name} ${input}`);
    refuseRepeat(branch, name, input, this.inDoubt);
    this.runs.set(runId, { ...parent, branch, isOwner: false });
  }

  override handleToolEnd(_: unknown, runId: string): void {
    this.classTools.delete(runId);
  }

  override handleToolError(_: unknown, runId: string): void {
    this.classTools.delete(runId);
  }

  override async handleChainEnd(_: unknown, runId: string): Promise<void> {
    const run = this.runs.get(runId);
    // It fails only when the run is over, and then the node is not stored as finished either.
    if (run?.isOwner) await this.branches.finish(run.node).catch(() => undefined);
  }

  /** Such a tool's steps count as its node's, so nothing would see a model repeat its payment. */
  private refuseCommits(node: Branch, runId: string): void {
    const { run, beforeCommit } = node;
    this.classTools.add(runId);
    node.beforeCommit = () => {
      if (!this.classTools.has(runId)) return beforeCommit?.();
      run.fail(
        new UsageError('A tool that extends StructuredTool cannot have a commit step. Make it with tool().'),
      );
      throw run.overError();
    };
  }
}
