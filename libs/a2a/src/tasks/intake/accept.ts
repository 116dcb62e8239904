import { A2aError } from '../../wire/errors.js';
import { isWaiting } from '../../wire/states.js';
import { removedEntry, type Committed, type Engine } from '../scheduler/index.js';
import { timeOrderedId } from '../format/index.js';
import { lateAnswer, nextQuestionId, objection } from '../questions/index.js';
import { Cursor, taskNotFound, untilSettled } from '../reading/index.js';
import { secretNamesOf, Secrets } from '../secrets/index.js';
import { TaskFold } from '../state/index.js';
import { Draft, type Sender, type SkillChoice } from './draft.js';
import { notWaiting, RouterFailure, WriteConflict } from './refusals.js';
import { takeFirstInput, takeSkill, WAITS } from './waits/index.js';

// Every message comes in here, whoever sends it: it is worked into a draft of its task, by the rules of what
// the task waits for, and the draft is stored in one write.

/** How often an answer is tried again because events keep moving its task's version on. */
const ATTEMPTS = 20;
const ASKS_AGAIN_MS = 10_000;

export interface StoredMessage {
  draft: Draft;
  committed: Committed;
}

/** The new task that this message begins. */
export async function draftTask(
  engine: Engine,
  sender: Sender,
  { agentId, choice, preface }: { agentId: string; choice: SkillChoice; preface?: string },
): Promise<Draft> {
  const draft = new Draft(new TaskFold(), sender, engine.services.limits, preface);
  const id = timeOrderedId();
  draft.writer.add({ type: 'created', id, agentId, contextId: sender.message.contextId ?? timeOrderedId() });
  if (choice.skill) await takeFirstInput(draft, choice);
  else {
    draft.assign(undefined, choice.caller);
    draft.secrets = new Secrets(choice.secretNames);
    await draft.receive(true);
    draft.ask(choice.question(nextQuestionId(draft.fold)));
  }
  return draft;
}

/** Stores the message, and starts the run that it leads to. */
export async function storeDraft(engine: Engine, draft: Draft): Promise<StoredMessage> {
  const committed = await draft.sender.store(draft, async (extras) => {
    const result = await engine.commit(draft.writer, { skill: draft.runs, start: draft.start, ...extras });
    if (result.outcome !== 'written') throw new WriteConflict(result.outcome);
    return result;
  });
  return { draft, committed };
}

/** Takes the message as the answer to the task's open question. The fold becomes the draft's. */
export async function acceptAnswer(engine: Engine, sender: Sender, loaded: TaskFold): Promise<StoredMessage> {
  const { turns, question } = loaded;
  for (let attempt = 1, fold = await untilAsking(engine, loaded); ; attempt++) {
    try {
      return await storeDraft(engine, await draftAnswer(engine, sender, fold));
    } catch (error) {
      if (!(error instanceof WriteConflict) || error.outcome !== 'conflict') throw error;
      // An event moves a task's version on, and leaves its question open.
      const now = await untilAsking(engine, await engine.log.latest(fold.id));
      if (!isWaiting(now.status.state) || now.turns !== turns || now.question?.id !== question?.id)
        throw error;
      if (attempt === ATTEMPTS) throw new A2aError('Unavailable', 'The task keeps changing. Try again.');
      fold = now;
    }
  }
}

/** A task that has been woken for a branch beside its question asks again in a moment, and can then take the answer. */
async function untilAsking({ log }: Engine, fold: TaskFold | undefined): Promise<TaskFold> {
  if (!fold) throw taskNotFound();
  if (!fold.asksAgain) return fold;
  const cursor = new Cursor(log, fold.id, fold.version).catchUp();
  const timer = setTimeout(() => cursor.close(), ASKS_AGAIN_MS);
  await untilSettled(cursor, fold.version).finally(() => (clearTimeout(timer), cursor.close()));
  const now = await log.latest(fold.id);
  if (!now) throw taskNotFound();
  if (now.turns !== fold.turns || now.question?.id !== fold.question?.id) throw new WriteConflict('conflict');
  return now;
}

async function draftAnswer(engine: Engine, sender: Sender, fold: TaskFold): Promise<Draft> {
  const { limits, clock } = engine.services;
  const { question } = fold;
  if (!question || !isWaiting(fold.status.state)) throw notWaiting(fold);
  // The task may not have been woken yet, as after an outage.
  if ((question.until ?? Infinity) <= clock.now())
    throw new A2aError('UnsupportedOperation', 'The time for an answer is up.');
  if (fold.turns >= limits.turns)
    throw new A2aError('InvalidParams', `The task is at limits.turns (${limits.turns}). Start a new one.`);
  const draft = new Draft(fold, sender, limits);
  const skill = fold.skill && engine.skillOf(fold);
  if (skill) draft.secrets = new Secrets(secretNamesOf(skill.input.schema));
  const late = sender.from === 'caller' && question.answeredBy !== 'app' && lateAnswer(fold, sender.message);
  try {
    if (late) await draft.askAgain(question, late);
    else if (question.kind === 'skill') await takeSkill(draft, question);
    else if (skill) await WAITS[question.kind].take(draft, question, skill);
    else {
      await draft.receiveStray(question.schema);
      draft.end(removedEntry(fold));
    }
  } catch (error) {
    // A router is always called before anything is added to the draft.
    if (!(error instanceof RouterFailure)) throw error;
    const why = `the agent could not read that just now (error id ${error.errorId}): send it again`;
    await draft.askAgain(question, objection(why, true));
  }
  if (skill && !draft.admitted) await draft.admit(skill, fold.data);
  return draft;
}
