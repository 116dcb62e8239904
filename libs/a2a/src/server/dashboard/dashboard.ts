import {
  BadRequestException,
  ConflictException,
  ForbiddenException,
  NotFoundException,
} from '@nestjs/common';
import type { Content } from '../../content/content.js';
import type { AgentDescription } from '../../skills/declaration/index.js';
import { familyRefusal, type A2aTasks } from '../../tasks/app/index.js';
import { isAmong } from '../../tasks/assignees.js';
import type { Caller } from '../../tasks/caller.js';
import type { TaskLog } from '../../tasks/log/index.js';
import { EndedTask, type Engine } from '../../tasks/scheduler/index.js';
import { isRunning, type TaskFold } from '../../tasks/state/index.js';
import type { TaskHead } from '../../tasks/store.js';
import { objectOf, type JsonObject } from '../../wire/json.js';
import { fingerprintsOf, offersOf } from './offers.js';
import { assigneeDetail, operatorDetail } from './task-detail.js';
import { TaskList } from './task-list.js';
import { RowCache } from './task-row.js';
import { readTimeline } from './timeline.js';
import { assertOperator, named, whyNotAnswer, type Viewer } from './access.js';
import type { Action, Overview, TaskDetail } from './views.js';

const NO_TASK = 'There is no such task for you. It may have been deleted, as old tasks are.';
const CHANGED = 'The task has changed since you were shown it. Look at it again.';
const NONE = { count: 0, hasMore: false };
/** How often a cancel gives way to a run's writes that change nothing of what was shown. */
const CANCEL_TRIES = 5;
const MOST_CHILDREN = 100;

/** What a viewer can see and do. `A2aTasks` trusts its user, so the rules for people are here. */
export class Dashboard {
  readonly taskList: TaskList;
  private readonly log: TaskLog;
  private readonly rowCache: RowCache;

  constructor(
    private readonly tasks: A2aTasks,
    private readonly engine: Engine,
    private readonly agents: AgentDescription[],
  ) {
    this.log = engine.log;
    this.rowCache = new RowCache(this.log);
    this.taskList = new TaskList(this.log, this.rowCache, engine.catalog.agentIds);
  }

  async overview(viewer: Viewer): Promise<Overview> {
    const agents = this.agents.map(({ id, name, skills }) => ({
      id,
      name,
      skills: [...new Map(skills.map((skill) => [skill.id, { id: skill.id, name: skill.name }])).values()],
    }));
    const health = await this.tasks.health();
    // With the store away, the page must still be told so.
    const counts = health.ready ? await this.taskList.counts(viewer) : { inbox: NONE, attention: NONE };
    const { caller, tenant, isOperator } = viewer;
    return { viewer: { id: caller?.id, tenant, isOperator }, agents, health, ...counts };
  }

  /** Gives nothing, and reads no log, while the task is at the version that the page knows. */
  async detail(id: string, known: number, viewer: Viewer): Promise<TaskDetail | undefined> {
    const head = await this.headOf(id, viewer);
    if (head.version === known) return undefined;
    if (!viewer.isOperator) return this.view(head, (fold) => assigneeDetail(head, fold, viewer));
    const { detail, calls, parentId } = await this.view(head, (fold) => ({
      detail: { ...operatorDetail(head, fold, viewer), offers: this.offersOf(head, fold) },
      calls: [...childrenOf(fold)].slice(0, MOST_CHILDREN),
      parentId: fold.request.metadata?.parentTaskId,
    }));
    const children = await Promise.all(
      calls.map(async ([childId, peer]) => {
        const child = await this.find(childId, viewer);
        return { id: childId, peer, here: child && { agentId: child.agentId, skillId: child.skill?.id } };
      }),
    );
    // Any caller can name a parent, so it counts only if that task has this one on record.
    const parent = typeof parentId === 'string' ? await this.find(parentId, viewer) : undefined;
    const isChild = parent && (await this.log.view(parent, (fold) => childrenOf(fold).has(id)));
    const { retry } = detail.offers;
    const failed = retry && (isChild || calls.length > 0) && (await this.log.load(head));
    if (failed) retry.refusal ??= await familyRefusal(this.log, failed);
    return {
      ...detail,
      children,
      parent: isChild ? { id: parent.id, agentId: parent.agentId, skillId: parent.skill?.id } : undefined,
      ...(await readTimeline(this.log, head, detail.timeline)),
    };
  }

  async answer(id: string, body: unknown, viewer: Viewer): Promise<{ id: string }> {
    const by = named(viewer);
    const { questionId, content } = readAnswer(objectOf(body));
    const task = await this.rowCache.of(await this.headOf(id, viewer));
    if (task?.question?.id !== questionId) throw new ConflictException('This question is no longer open.');
    const refusal = whyNotAnswer(task, viewer);
    if (refusal) throw new ForbiddenException(refusal);
    await this.tasks.answer(id, content, { questionId, by });
    return { id };
  }

  /** Acts only if the task is as it was `shown`. Gives its id, or that of its retry. */
  async act(action: Action, id: string, body: unknown, viewer: Viewer): Promise<{ id: string }> {
    const by = named(viewer);
    assertOperator(viewer);
    const { shown, force } = objectOf(body);
    for (let tries = 1; ; tries++) {
      const head = await this.headOf(id, viewer);
      const fold = await this.log.load(head);
      if (!fold) throw new NotFoundException(NO_TASK);
      if (typeof shown !== 'string') throw new BadRequestException('Say which state of the task was shown.');
      if (!fingerprintsOf(fold).includes(shown)) throw new ConflictException(CHANGED);
      if (action === 'retry')
        return { id: (await this.tasks.retry(id, { by, force: force === true })).task.id };
      if (!this.offersOf(head, fold)[action]) throw new ConflictException(CHANGED);
      if (action === 'dismiss') await this.dismiss(fold, shown, by);
      else if (action !== 'cancel') await this.tasks.resume(id, { by, force: force === true });
      else {
        // A run that streams would otherwise outpace every try.
        const ifUnchanged = tries < CANCEL_TRIES || !isRunning(head);
        const entry = { type: 'action', action: 'canceled', by, at: Date.now() } as const;
        if (!(await this.engine.cancel(head, { ifUnchanged, action: entry }))) continue;
      }
      return { id };
    }
  }

  private async dismiss(fold: TaskFold, shown: string, by: Caller): Promise<void> {
    let hasChanged = false;
    await new EndedTask(fold, this.engine.services).add(
      { type: 'action', action: 'dismissed', by, at: Date.now() },
      (latest) => (hasChanged = !fingerprintsOf(latest).includes(shown)),
    );
    if (hasChanged) throw new ConflictException(CHANGED);
  }

  private offersOf(head: TaskHead, fold: TaskFold): NonNullable<TaskDetail['offers']> {
    return offersOf(fold, isRunning(head), this.engine.catalog.isRemoved(head.agentId, head.skill));
  }

  private async view<T>(head: TaskHead, see: (fold: TaskFold) => T): Promise<T> {
    const seen = await this.log.view(head, see);
    if (!seen) throw new NotFoundException(NO_TASK);
    return seen;
  }

  private async headOf(id: string, viewer: Viewer): Promise<TaskHead> {
    const head = await this.find(id, viewer);
    if (!head) throw new NotFoundException(NO_TASK);
    return head;
  }

  /** The task, if the viewer may see it. A shared store also holds the tasks of other apps, whose skills cannot run here. */
  private async find(id: string, viewer: Viewer): Promise<TaskHead | undefined> {
    const head = await this.log.head(id);
    if (!head || !this.agents.some((agent) => agent.id === head.agentId)) return undefined;
    if (viewer.tenant !== undefined && viewer.tenant !== head.tenant) return undefined;
    if (viewer.isOperator) return head;
    const task = await this.rowCache.of(head);
    return task?.audiences.some((one) => isAmong(one, task.caller, named(viewer))) ? head : undefined;
  }
}

/** The name of the other agent, by the id of each task that this one has started there. */
function childrenOf({ journal }: TaskFold): Map<string, string> {
  const calls = [...journal.children.values(), ...journal.all.map(({ call }) => call)];
  return new Map(calls.flatMap((call) => (call?.taskId && call.peer ? [[call.taskId, call.peer]] : [])));
}

function readAnswer({ questionId, data, text }: Partial<JsonObject>): {
  questionId: string;
  content: Content;
} {
  const content = data !== undefined ? { data } : typeof text === 'string' ? text : undefined;
  if (typeof questionId === 'string' && content !== undefined) return { questionId, content };
  throw new BadRequestException('An answer needs a questionId, and data or text.');
}
