import { isDeepStrictEqual } from 'node:util';
import { findData, valueOf } from '../../../content/find-data.js';
import { ownParts } from '../../../content/own-words.js';
import { namedSkill } from '../../../skills/routing/index.js';
import { isSameOwner } from '../../../tasks/caller.js';
import { correctionOf } from '../../../tasks/intake/index.js';
import { briefWords, hasOnlyWords, misaddressed, plainAnswer } from '../../../tasks/questions/index.js';
import type { TaskFilter } from '../../../tasks/store.js';
import type { RunServices } from '../../../tasks/workflow/index.js';
import { isJsonObject } from '../../../wire/json.js';
import { FINAL_STATES, isWaiting } from '../../../wire/states.js';
import type { Part, SendRequest } from '../../../wire/types.js';
import type { Gate } from '../gate.js';
import type { CallerMessage } from './caller-message.js';
import { findOpenQuestions, openQuestionsInWords, type CandidateQuestion } from './open-questions.js';
import type { AdmittedChoice } from './skill-choice.js';

/**
 * Finds the task that a message with a context and no task id answers, if any. Several frameworks send every answer
 * that way, and a new request looks just the same. To take a request for an answer could approve the wrong thing, so
 * a message counts as one only where it can be nothing else:
 *
 * 1. `beforeRouting`: it validly answers the one open question. No skill is chosen, and no model is called.
 * 2. `inPlaceOf`: a skill has been chosen, but a new task could only ask for more, and the message fits an open question.
 *
 * Any other message starts a task. If that asks, `inWords` first tells the caller what is open and how to address it.
 */
export class AnswerMatcher {
  private readonly parts: readonly Part[];
  private found: ReturnType<typeof findOpenQuestions> | undefined;

  constructor(
    private readonly gate: Gate,
    private readonly services: RunServices,
    private readonly sender: CallerMessage,
    private readonly request: SendRequest,
    private readonly contextId: string,
  ) {
    this.parts = request.message.parts;
  }

  /** The question that the message answers so clearly that no skill or router gets it. */
  async beforeRouting(): Promise<CandidateQuestion | undefined> {
    const { parts, gate } = this;
    const isAlways = gate.agent.answersWithoutTaskId === 'always';
    const hasData = findData(parts, this.services.limits) !== undefined;
    if (!hasData && !isAlways && briefWords(parts) === undefined) return undefined;
    // Guards leave their user on the request, so those of a new task go before those of other skills.
    if (!hasData) await this.sender.chooser.beforeRouter().catch(() => undefined);

    const { open, isComplete } = await this.questions();
    if (!isComplete) return undefined;
    const answerable = open.filter(({ question }) => question?.answeredBy !== 'app');
    const asks = answerable.filter(isAsk);
    const sole = only(asks.length > 0 ? asks : answerable);
    if (isAlways && sole && !sole.namesOtherSkill) return sole;
    // A bare "yes" is about the last thing that was said.
    if (!hasData) return sole?.fits && isAsk(sole) && (await this.isCurrent(sole)) ? sole : undefined;
    if (sole?.fits && open.filter(isAsk).length === 1 && isAsk(sole)) return sole;
    for (const one of open) {
      const isAlone = open.every((other) => other === one || !isSameOwner(other.head, one.head));
      if (isAlone && (await this.takesData(one))) return one;
    }
    return undefined;
  }

  /** The question that the message answers, where a new task with this choice would only ask. */
  async inPlaceOf(choice: AdmittedChoice): Promise<CandidateQuestion | undefined> {
    return (
      (await this.corrected(choice)) ?? ((await this.wouldAsk(choice)) ? this.answered(choice) : undefined)
    );
  }

  /** What to say before a new task's question, if the open ones have been looked at. */
  async inWords(): Promise<string | undefined> {
    const asks = (await this.found)?.open.filter(isAsk) ?? [];
    // One may have been answered while a router was reading this message.
    const heads = asks.length > 0 ? await this.services.log.index.heads(asks.map(({ head }) => head.id)) : [];
    return openQuestionsInWords(
      asks.filter(({ head }) => heads.some(({ id, state }) => id === head.id && isWaiting(state))),
    );
  }

  private async answered({ chosen }: AdmittedChoice): Promise<CandidateQuestion | undefined> {
    const { open, isComplete } = await this.questions();
    const hasData = !hasOnlyWords(ownParts(this.parts), this.services.limits);
    const fitting = open.filter((one) => isAsk(one) && one.fits);
    if (fitting.length > 0) return hasData && isComplete ? only(fitting) : undefined;

    const latest = open.find((one) => !isAsk(one));
    if (latest?.kind === 'skill') {
      const isPlaced = chosen?.by === 'name' || chosen?.by === 'prose' || chosen?.by === 'rule';
      return isPlaced && namedSkill(this.request) === undefined ? latest : undefined;
    }
    const isForIt = !chosen || chosen.by === 'default' || chosen.skill.id === latest?.skill?.id;
    return isForIt && latest?.fits ? latest : undefined;
  }

  /**
   * Words correct the input that was last asked about, unless the router takes them for another skill.
   * Where they could also start a task, they do so if the router finds no change in them.
   */
  private async corrected({ chosen }: AdmittedChoice): Promise<CandidateQuestion | undefined> {
    const { parts, sender, services } = this;
    if (!hasOnlyWords(parts, services.limits) || !(await sender.routerCalls.canExtract())) return undefined;
    if (chosen?.by === 'name' || chosen?.by === 'prose') return undefined;
    const latest = (await this.questions()).open.find(
      ({ kind, question }) => kind !== 'skill' && question?.answeredBy !== 'app',
    );
    if (!latest?.skill || (latest.kind !== 'input' && latest.kind !== 'confirm')) return undefined;
    const isSameSkill = chosen?.skill.id === latest.skill.id;
    if (chosen && !isSameSkill && chosen.by !== 'default') return undefined;
    if (plainAnswer(latest.question?.schema, parts) !== undefined || !(await this.isCurrent(latest)))
      return undefined;
    if (!chosen || (isSameSkill && chosen.data === undefined) || latest.fits) return latest;

    const fold = await services.log.load(latest.head);
    const words = fold && correctionOf(fold, latest.skill, sender.message);
    const value = words && (await sender.routerCalls.extract(fold, words, fold.caller));
    return value !== undefined && (isSameSkill || !isDeepStrictEqual(value, fold?.data)) ? latest : undefined;
  }

  private async wouldAsk({ chosen }: AdmittedChoice): Promise<boolean> {
    if (!chosen || chosen.by === 'name' || chosen.by === 'prose') return true;
    return !(await chosen.skill.input.isWhole(this.parts, chosen.data));
  }

  /** Whether the message's data alone is a valid answer. */
  private async takesData({
    kind,
    skill,
    fits,
    namesOtherSkill,
    isUnrelated,
    question,
  }: CandidateQuestion): Promise<boolean> {
    const { parts } = this;
    if (!question) return this.namesSkillInData();
    if (kind !== 'input') return fits;
    return (
      !namesOtherSkill &&
      !isUnrelated &&
      !!skill &&
      !misaddressed(question, parts) &&
      skill.input.validates(parts)
    );
  }

  private async namesSkillInData(): Promise<boolean> {
    const { gate, parts, services } = this;
    const { skills, publicSkills } = gate.agent;
    const data = valueOf(findData(parts, services.limits));
    const visible = (await gate.tryAdmit())?.caller ? skills : publicSkills;
    return isJsonObject(data) && visible.firsts.some(({ id }) => id === data.skillId);
  }

  /** Whether none of the caller's tasks in the context has ended since the question was put, or got other input for its skill. */
  private async isCurrent({ head, kind }: CandidateQuestion): Promise<boolean> {
    const { agentId, callerId, tenant, updatedAt, skill } = head;
    const since = { agentId, contextId: this.contextId, callerId, tenant, updatedFrom: updatedAt + 1 };
    const has = async (filter: TaskFilter): Promise<boolean> =>
      (await this.services.log.index.list(filter, { limit: 1 })).length > 0;
    if (await has({ ...since, states: FINAL_STATES })) return false;
    return kind !== 'confirm' || !(await has({ ...since, skills: [skill] }));
  }

  private questions(): ReturnType<typeof findOpenQuestions> {
    return (this.found ??= findOpenQuestions(this.gate, this.services, this.request, this.contextId));
  }
}

/** A question about the task's work. The others only ask what it needs to begin, and stand in no answer's way. */
function isAsk({ kind }: CandidateQuestion): boolean {
  return kind !== 'skill' && kind !== 'input';
}

function only<T>(items: T[]): T | undefined {
  return items.length === 1 ? items[0] : undefined;
}
