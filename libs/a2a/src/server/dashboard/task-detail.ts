import { isDeepStrictEqual } from 'node:util';
import { recordOf } from '../../tasks/app/index.js';
import { isAmong, type Assignee } from '../../tasks/assignees.js';
import { audienceOf, type TaskFold } from '../../tasks/state/index.js';
import type { TaskHead } from '../../tasks/store.js';
import { isFinal } from '../../wire/states.js';
import { notUndone } from './offers.js';
import { rowDataOf, requestOf, rowOf } from './task-row.js';
import { answersIn, stepsIn } from './timeline.js';
import { named, whyNotAnswer, type Viewer } from './access.js';
import type { TaskDetail } from './views.js';

/** All that the fold says of a task. Its timeline has only the steps so far. */
export function operatorDetail(head: TaskHead, fold: TaskFold, viewer: Viewer): TaskDetail {
  const record = recordOf(fold);
  const { task, question, error, stuck, retryOf, retriedAs } = record;
  const { to, escalation, notifyError } = question?.assignment ?? {};
  return {
    ...rowOf(head, rowDataOf(fold)),
    version: head.version,
    request: requestOf(fold),
    // What a router last read may be an answer instead.
    understood: fold.data !== undefined && isDeepStrictEqual(fold.data, fold.understood),
    question: question && {
      id: question.id,
      prompt: question.parts,
      schema: question.schema,
      refusal: whyNotAnswer(record, viewer),
      to: to?.map(nameOf),
      escalation:
        escalation?.done === false
          ? { at: escalation.at.toISOString(), to: escalation.to.map(nameOf) }
          : undefined,
      notifyError,
    },
    waitingFor: (record.waitingFor ?? [])
      .filter(({ kind }) => kind !== 'answer')
      .map(({ kind, name, until }) => ({ kind, name, until: until?.toISOString() })),
    artifacts: task.artifacts ?? [],
    error,
    stuck: stuck && { message: stuck.message, since: stuck.since.toISOString() },
    notUndone: notUndone(fold),
    retryOf,
    retriedAs,
    children: [],
    timeline: stepsIn(record),
    leftOut: 0,
  };
}

/** The request, the viewer's own questions and whether the task has ended. Each field is named, so a new one stays private. */
export function assigneeDetail(head: TaskHead, fold: TaskFold, viewer: Viewer): TaskDetail {
  const all = operatorDetail(head, fold, viewer);
  const { id, agentId, skillId, callerId, tenant, updatedAt, version, summary, request, understood } = all;
  const theirs = fold.journal.all.filter(
    ({ question }) =>
      question?.assignment && isAmong(audienceOf(question.assignment), fold.caller, named(viewer)),
  );
  const { question, state, answeredBy, until } = all;
  return {
    id,
    agentId,
    skillId,
    callerId,
    tenant,
    updatedAt,
    version,
    summary,
    request,
    understood,
    ...(question && !question.refusal
      ? { question: { ...question, notifyError: undefined }, state, answeredBy, until }
      : { state: isFinal(state) ? state : 'TASK_STATE_WORKING' }),
    waitingFor: [],
    artifacts: [],
    notUndone: [],
    children: [],
    leftOut: 0,
    timeline: answersIn(theirs),
  };
}

function nameOf(one: Assignee): string {
  return typeof one === 'string' ? one : `the group ${one.group}`;
}
