import type { TaskHead } from '../../tasks/store.js';

/** The tasks that have an alarm. Each agent's earliest time is kept, so that looking costs nothing before then. */
export class Alarms<Task extends { head: TaskHead }> {
  private readonly agents = new Map<string, { tasks: Set<Task>; noneBefore: number }>();

  /** Gives the task a new head with this alarm, since the old head may have been handed out. */
  set(task: Task, at: number | null): void {
    const { alarmAt: before, ...head } = task.head;
    if (at === null) {
      if (before === undefined) return;
      task.head = head;
      this.forget(task);
      return;
    }
    task.head = { ...head, alarmAt: at };
    const agent = this.agents.get(head.agentId) ?? { tasks: new Set(), noneBefore: at };
    this.agents.set(head.agentId, agent);
    agent.tasks.add(task);
    agent.noneBefore = Math.min(agent.noneBefore, at);
  }

  forget(task: Task): void {
    this.agents.get(task.head.agentId)?.tasks.delete(task);
  }

  /** The earliest first. */
  due(agentIds: string[], now: number): Task[] {
    const due: Task[] = [];
    for (const [agentId, agent] of this.agents) {
      if (agent.noneBefore > now || !agentIds.includes(agentId)) continue;
      agent.noneBefore = Infinity;
      for (const task of agent.tasks) {
        const at = task.head.alarmAt!;
        if (at <= now) due.push(task);
        if (at < agent.noneBefore) agent.noneBefore = at;
      }
    }
    return due.sort((a, b) => a.head.alarmAt! - b.head.alarmAt!);
  }
}
