import { ConflictException } from '@nestjs/common';
import type { Content } from '../../content/content.js';
import { inlineParts } from '../../content/to-parts.js';
import type { Engine } from '../engine/index.js';
import { InvalidInputException } from '../exceptions.js';
import { notWaiting, Turn } from '../messages/index.js';
import { appAnswer } from '../questions/index.js';
import { taskNotFound } from '../reading/index.js';
import type { ActionOptions } from './a2a-tasks.js';
import { recordOf, type TaskRecord } from './records.js';

export async function answerTask(
  engine: Engine,
  id: string,
  content: Content,
  { questionId, by }: ActionOptions & { questionId?: string },
): Promise<TaskRecord> {
  const fold = await engine.log.latest(id);
  if (!fold) throw taskNotFound();
  const turn = Turn.next(fold, engine.services.limits);
  if (!fold.skill) throw new ConflictException('Only its caller can say which skill this task is for.');
  if (questionId !== undefined && questionId !== fold.question?.id) {
    throw new ConflictException('The task is waiting on another question.');
  }
  const parts = await inlineParts(content);
  if (parts.length === 0) {
    throw new InvalidInputException([
      { pointer: '', message: 'the answer is empty: pass text, or { data }' },
    ]);
  }
  await turn.answer(appAnswer(parts), {}, engine.skillOf(fold), 'app');
  if (turn.objection) throw new InvalidInputException(turn.objection.problems);
  turn.writer.add({ type: 'action', action: 'answered', by, at: Date.now() });
  const { outcome, task } = await engine.commit(turn.writer, {
    skill: turn.runs,
    start: { input: turn.input },
  });
  if (outcome !== 'written') throw notWaiting(fold);
  return { ...recordOf(fold), task };
}
