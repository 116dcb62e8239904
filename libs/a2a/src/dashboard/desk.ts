import {
  BadRequestException,
  ConflictException,
  ForbiddenException,
  NotFoundException,
} from '@nestjs/common';
import type { Content } from '../content/content.js';
import type { AgentDescription } from '../skills/declaration/index.js';
import type { A2aTasks } from '../tasks/app/index.js';
import type { Caller } from '../tasks/caller.js';
import type { TaskLog } from '../tasks/log/index.js';
import type { TaskHead } from '../tasks/store.js';
import { isJsonObject, type JsonValue } from '../wire/json.js';
import { taskDetail } from './task-detail.js';
import { TaskList } from './task-list.js';
import type { Overview, TaskDetail, TaskRows } from './views.js';

const NO_TASK = 'There is no such task. It may have been deleted, as old tasks are.';

/** What an operator can see and do. `A2aTasks` trusts its user, so the rules for operators are here. */
export class Desk {
  private readonly taskList: TaskList;

  constructor(
    private readonly tasks: A2aTasks,
    private readonly log: TaskLog,
    private readonly agents: AgentDescription[],
  ) {
    this.taskList = new TaskList(
      log,
      agents.map(({ id }) => id),
    );
  }

  async overview(operator: Caller | undefined): Promise<Overview> {
    const agents = this.agents.map(({ id, name, skills }) => ({
      id,
      name,
      skills: [...new Map(skills.map((skill) => [skill.id, { id: skill.id, name: skill.name }])).values()],
    }));
    const health = await this.tasks.health();
    // With the store away, the page must still be told so.
    const inbox = health.ready ? await this.taskList.inboxSize() : { count: 0, hasMore: false };
    return { operatorId: operator?.id, agents, health, inbox };
  }

  list(query: URLSearchParams): Promise<TaskRows> {
    return this.taskList.page(query);
  }

  /** Gives nothing, and reads no log, while the task is at the version that the page knows. */
  async detail(id: string, known: number): Promise<TaskDetail | undefined> {
    const head = await this.headOf(id);
    if (head.version === known) return undefined;
    const record = await this.tasks.get(id);
    if (!record) throw new NotFoundException(NO_TASK);
    return taskDetail(this.log, head, record);
  }

  async answer(id: string, body: unknown, operator: Caller | undefined): Promise<{ id: string }> {
    const by = known(operator);
    const { questionId, content } = readAnswer(body as JsonValue | undefined);
    const { callerId } = await this.headOf(id);
    if (callerId === by.id)
      throw new ForbiddenException('This is your own request, so someone else has to answer it.');
    const { question } = (await this.tasks.get(id)) ?? {};
    if (question?.id !== questionId) throw new ConflictException('This question is no longer open.');
    if (question.answeredBy !== 'app')
      throw new ForbiddenException("Only the task's caller can answer this question.");
    await this.tasks.answer(id, content, { questionId, by });
    return { id };
  }

  async cancel(id: string, operator: Caller | undefined): Promise<{ id: string }> {
    const by = known(operator);
    await this.headOf(id);
    await this.tasks.cancel(id, { by });
    return { id };
  }

  /** Gives the new task's id. */
  async retry(id: string, operator: Caller | undefined): Promise<{ id: string }> {
    const by = known(operator);
    await this.headOf(id);
    return { id: (await this.tasks.retry(id, { by })).task.id };
  }

  /** A shared store also holds the tasks of other apps, whose skills cannot run here. */
  private async headOf(id: string): Promise<TaskHead> {
    const head = await this.log.head(id);
    if (!head || !this.agents.some((agent) => agent.id === head.agentId))
      throw new NotFoundException(NO_TASK);
    return head;
  }
}

function known(operator: Caller | undefined): Caller {
  if (operator) return operator;
  throw new ForbiddenException(
    "The app does not know who you are, so you can only look. The dashboard's guard has to set request.user, or the identify option has to name the operator.",
  );
}

function readAnswer(body: JsonValue | undefined): { questionId: string; content: Content } {
  const { questionId, data, text } = isJsonObject(body) ? body : {};
  const content = data !== undefined ? { data } : typeof text === 'string' ? text : undefined;
  if (typeof questionId === 'string' && content !== undefined) return { questionId, content };
  throw new BadRequestException('An answer needs a questionId, and data or text.');
}
