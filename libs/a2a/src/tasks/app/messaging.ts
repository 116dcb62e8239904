import { randomUUID } from 'node:crypto';
import { ConflictException, ForbiddenException, NotFoundException } from '@nestjs/common';
import type { Content } from '../../content/content.js';
import { exactCopy } from '../../content/json-loss.js';
import { fieldsOf, inlineParts } from '../../content/to-parts.js';
import { jsonCopy } from '../../wire/json.js';
import { checkKnown, type KnownOptions } from '../../platform/settings/known-options.js';
import { traceHeaders } from '../../platform/telemetry/spans.js';
import type { Message, Part } from '../../wire/types.js';
import { isWaiting } from '../../wire/states.js';
import { mayDecide } from '../assignees.js';
import { assertInTenant, checkCaller, ownerOf, type Caller } from '../caller.js';
import type { Engine } from '../scheduler/index.js';
import { InvalidInputException } from '../exceptions.js';
import { appAnswer, digest, type RequestNotes } from '../format/index.js';
import {
  acceptAnswer,
  draftTask,
  WriteConflict,
  storeDraft,
  type Draft,
  type Sender,
  type StoredMessage,
} from '../intake/index.js';
import { judgeAnswer } from '../questions/index.js';
import { taskNotFound } from '../reading/index.js';
import { secretNamesOf } from '../secrets/index.js';
import { audienceOf, type TaskFold } from '../state/index.js';
import { keyInTenant } from '../tenant-key.js';
import { namedFields, type Catalog, type Runnable } from '../workflow/index.js';
import type { ActionOptions, NewTask } from './a2a-tasks.js';
import { recordOf, type TaskRecord } from './records.js';

const FIELDS: KnownOptions<NewTask> = {
  skillId: true,
  input: true,
  agentId: true,
  version: true,
  caller: true,
  contextId: true,
  key: true,
};

export async function answerTask(
  engine: Engine,
  id: string,
  content: Content,
  { questionId, by }: ActionOptions & { questionId?: string },
): Promise<TaskRecord> {
  const fold = await engine.log.latest(id);
  if (!fold) throw taskNotFound();
  if (questionId !== undefined && questionId !== fold.question?.id)
    throw new ConflictException('The task is waiting on another question.');
  if (isWaiting(fold.status.state) || fold.asksAgain) {
    assertMayAnswer(fold, by);
    if (questionId === undefined && fold.mayBeLate.app)
      throw new ConflictException(
        'An earlier question has given way to this one, so the answer may be meant for that. Pass the questionId of the one that was shown.',
      );
  }
  const parts = await exactParts(content, 'The answer');
  if (parts.length === 0) {
    throw new InvalidInputException([
      { pointer: '', message: 'the answer is empty: pass text, or { data }' },
    ]);
  }
  const added = await judgeByCode(engine, fold, parts);
  const sender = fromApp(appAnswer(parts), fold.caller, {}, (draft, commit) => {
    // The question may have been put again meanwhile, to other people.
    assertMayAnswer(draft.fold, by);
    draft.writer.add({ type: 'action', action: 'answered', by: jsonCopy(by), at: Date.now() });
    return commit();
  });
  return recordAsStored(await acceptAnswer(engine, { ...sender, fields: added }, fold));
}

/**
 * Checks the rules that JSON Schema cannot express: the handler would ask again, but whoever answered would not hear of it.
 * Where a deploy has changed the schema since the question was put, it gives the answer's fields that the new one takes.
 */
async function judgeByCode(engine: Engine, fold: TaskFold, parts: Part[]): Promise<string[] | undefined> {
  const { question, status } = fold;
  if (!isWaiting(status.state) || question?.kind !== 'ask' || !question.schema || question.child) return;
  const { key = '', schema } = question;
  const judged = await judgeAnswer(question, parts, 'app', engine.services.limits);
  if ('problems' in judged) return;
  const contract = (await engine.hooksOf(fold, [key]))?.get(key)?.contract;
  if (!contract) return;
  if (digest(contract.inputSchema) !== digest(schema)) return namedFields(contract.inputSchema, judged.data);
  const verdict = await contract.parse(jsonCopy(judged.data) ?? null);
  if (!verdict.ok) throw new InvalidInputException(verdict.problems);
}

function assertMayAnswer({ question, caller }: TaskFold, by: Caller | undefined): void {
  if (question?.child?.isForApp)
    throw new ConflictException(`The question is that of task ${question.child.taskId}. Answer it there.`);
  if (question?.assignment && !by)
    throw new ForbiddenException('The question is assigned to named people. Say who answers, with { by }.');
  if (!by) return;
  if (question?.answeredBy !== 'app') return assertInTenant(by, ownerOf(caller));
  const audience = question.assignment && audienceOf(question.assignment);
  if (!mayDecide(audience, caller, checkCaller(by, 'The by of A2aTasks.answer')))
    throw new ForbiddenException('This question is for someone else to answer.');
}

export async function startTask(engine: Engine, task: NewTask): Promise<TaskRecord> {
  const { contextId, key } = task;
  // A misspelt `key` would start a task for each delivery.
  checkKnown(task, FIELDS, 'A2aTasks.start');
  assertIds(task);
  const { agentId, skill } = skillFor(engine.catalog, task);
  const caller = jsonCopy(task.caller) as Caller | undefined;
  const given = await exactParts(task.input, 'The input of start()');
  const parts = given.length > 0 ? given : [{ text: '' }];
  const { callerId, tenant } = ownerOf(caller && checkCaller(caller, 'The caller of start()'));
  const messageKey = key && keyInTenant(digest(['start', agentId, skill.id, callerId, key]), tenant);

  const newDraft = (): Promise<Draft> => {
    const message: Message = { messageId: randomUUID(), role: 'ROLE_USER', parts, contextId };
    const notes = { agentUrl: engine.catalog.urlOf(agentId), trace: traceHeaders(), had: {} };
    const sender = fromApp(message, caller, notes, (_draft, commit) => commit({ messageKey }));
    return draftTask(engine, sender, { agentId, choice: { skill, by: 'rule' } });
  };
  const earlierTask = async (): Promise<TaskRecord | undefined> => {
    const id = messageKey && (await engine.log.index.findMessage(messageKey));
    const fold = id ? await engine.log.latest(id) : undefined;
    if (!fold) return undefined;
    const stored = digest(fold.history[0]?.parts);
    if (stored === digest(parts)) return recordOf(fold);
    // The task has masks in place of its secrets, so such input is compared as it would be stored.
    const masked = secretNamesOf(skill.input.schema).length > 0 && (await newDraft()).fold.history[0];
    if (masked && stored === digest(masked.parts)) return recordOf(fold);
    throw new ConflictException(`The key ${JSON.stringify(key)} has started task ${id}, with other input.`);
  };
  const earlier = await earlierTask();
  if (earlier) return earlier;

  return storeDraft(engine, await newDraft()).then(recordAsStored, async (error: unknown) => {
    const first = error instanceof WriteConflict && (await earlierTask());
    if (!first) throw error;
    return first;
  });
}

/** The app is trusted, so no guard runs. It is also code, so it is told of a mistake and not asked again. */
function fromApp(
  message: Message,
  caller: Caller | undefined,
  notes: RequestNotes,
  store: Sender['store'],
): Sender {
  return {
    from: 'app',
    message,
    notes: () => notes,
    admit: () => ({ caller }),
    chooseSkill: () =>
      Promise.reject(new ConflictException('Only its caller can say which skill this task is for.')),
    store: (draft, commit) =>
      draft.objection
        ? Promise.reject(new InvalidInputException(draft.objection.problems))
        : store(draft, commit),
  };
}

function exactParts(content: Content, what: string): Promise<Part[]> {
  const fields = fieldsOf(content);
  return inlineParts({ ...fields, data: exactCopy(fields.data, what, true) });
}

function recordAsStored({ draft, committed }: StoredMessage): TaskRecord {
  return { ...recordOf(draft.fold), task: committed.task };
}

function assertIds({ caller, contextId, key }: NewTask): void {
  const ids = { 'caller.id': caller && (caller.id ?? ''), contextId, key };
  for (const [name, id] of Object.entries(ids)) {
    if (id !== undefined && (typeof id !== 'string' || id === ''))
      throw new TypeError(`The ${name} of start() must be a string, and not an empty one.`);
  }
}

function skillFor(catalog: Catalog, task: NewTask): { agentId: string; skill: Runnable } {
  const all = catalog.agentIds.flatMap((agentId) =>
    catalog.skillsOf(agentId).map((skill) => ({ agentId, skill })),
  );
  const matches = all.filter(
    ({ agentId, skill }) =>
      skill.id === task.skillId &&
      agentId === (task.agentId ?? agentId) &&
      skill.version === (task.version ?? skill.version),
  );
  const [lowest] = matches;
  if (!lowest) {
    const { skillId, agentId, version } = task;
    const served = all.map((one) => `${one.skill.id} (version ${one.skill.version} of ${one.agentId})`);
    throw new NotFoundException(
      `No skill matches ${JSON.stringify({ skillId, agentId, version })}. This app has: ${served.join(', ')}.`,
    );
  }
  const agentIds = new Set(matches.map(({ agentId }) => agentId));
  if (agentIds.size === 1) return lowest;
  throw new TypeError(
    `Several agents have the skill "${task.skillId}". Give start() an agentId: ${[...agentIds].join(', ')}.`,
  );
}
