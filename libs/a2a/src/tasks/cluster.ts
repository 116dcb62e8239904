import type { SkillRef } from './store.js';

/** A skill of an agent, which is what a worker serves. */
export interface QueueName {
  agentId: string;
  skill: SkillRef;
}

/** A cancel concerns whoever runs the task, and other changes only its readers. */
export type Audience = 'all' | 'readers';

/** What a process does for its cluster. */
export interface ClusterMember {
  /** The agents in this process. It delivers only their webhooks. */
  agentIds: string[];
  /** The queued skills that this process serves. It is given no other skill's jobs. */
  queues: QueueName[];
  /** Claims the task and runs it. Resolves when the run is over, or at once if another holds it. Never rejects. */
  run(taskId: string): Promise<void>;
  /** Starts the task's pending webhook deliveries, without waiting for them. */
  deliver(taskId: string): void;
  /** Another process wrote to these tasks. */
  wake(taskIds: string[]): void;
}

/**
 * Carries jobs and wake-ups between processes; `bullmq()` makes one. The store stays the only truth:
 * a job may be lost or come twice, and work whose job was lost is queued again.
 */
export interface Cluster {
  /** Whether jobs can be queued just now. */
  readonly available: boolean;
  /** @internal */
  start(member: ClusterMember): Promise<void>;
  /**
   * Queues a run, unless one for this version of the task is waiting already. Rejects promptly if it cannot.
   * Runs of different shares take turns. One with no `share` has waited already, and goes near the front. @internal
   */
  queueRun(queue: QueueName, task: { id: string; version: number; share?: string }): Promise<void>;
  /** Queues a webhook delivery, likewise. @internal */
  queueDelivery(agentId: string, task: { id: string; version: number }): Promise<void>;
  /** Tells the other processes that these tasks have changed: all of them, or those that `follow`. Never throws. @internal */
  wake(taskIds: string[], audience: Audience): void;
  /** Has this process hear what is meant for readers. Resolves to whether that is new, and never rejects. @internal */
  follow(): Promise<boolean>;
  /** Takes no more jobs, without waiting for those under way. @internal */
  pause(): Promise<void>;
  /** @internal */
  close(): Promise<void>;
}
