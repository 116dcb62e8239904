import { findData } from '../content/find-data.js';
import type { Admission } from '../skills/pipeline/index.js';
import { namedSkill } from '../skills/routing/index.js';
import { taskNotFound } from '../tasks/reading/index.js';
import type { Committed, Engine } from '../tasks/engine/index.js';
import { digest, type RequestNotes } from '../tasks/format/index.js';
import { nextQuestionId, objection, questionEntry } from '../tasks/questions/index.js';
import type { Run } from '../tasks/run/index.js';
import type { StoredWebhook, TaskHead } from '../tasks/store.js';
import { Turn } from '../tasks/messages/index.js';
import { traceHeaders } from '../telemetry/spans.js';
import { A2aError, invalidParam } from '../wire/errors.js';
import { isJsonObject } from '../wire/json.js';
import type { SendRequest } from '../wire/types.js';
import type { Gate } from './gate.js';
import { taskAnsweredBy } from './open-question.js';
import type { OpenTasks } from './open-tasks.js';
import type { PushConfigs } from './push-configs.js';
import { chooseByRouter, chooseByRule, type Choice } from './skill-choice.js';

export interface IntakeServices {
  engine: Engine;
  pushConfigs: PushConfigs;
  openTasks: OpenTasks;
  deduplicate: 'identified' | 'always' | 'never';
}

/** What a message has led to. */
export type Taken =
  /** It is stored, and any run that it leads to has started. */
  | { kind: 'stored'; turn: Turn; committed: Committed }
  /** It has been here before, and this is its task. */
  | { kind: 'repeated'; head: TaskHead }
  /** Its skill answers with a bare message. */
  | { kind: 'unstored'; run: Run };

/** Takes one message in: finds its task or its skill, runs the guards, checks it and stores it. */
export class Intake {
  private readonly engine: Engine;

  constructor(
    private readonly services: IntakeServices,
    private readonly gate: Gate,
    private readonly request: SendRequest,
    private readonly streams: boolean,
  ) {
    this.engine = services.engine;
  }

  async take(): Promise<Taken> {
    const { gate, request } = this;
    const { contextId } = request.message;
    const taskId =
      request.message.taskId ??
      (contextId === undefined ? undefined : await taskAnsweredBy(gate, this.engine.services, request));
    if (taskId !== undefined) {
      const { head, admission } = await gate.openTask(taskId);
      return this.unlessRepeated(admission, () => this.continue(head, admission));
    }

    const { router } = gate.agent;
    const choice = await chooseByRule(
      gate,
      (skills) => skills.pick(request) ?? (router ? undefined : skills.fallback(request)),
    );
    if (choice.skill || !router) return this.unlessRepeated(choice.admission, () => this.begin(choice));
    // A router may be costly, and a repeat runs nothing.
    const repeated = await this.firstTaskOf(choice.admission);
    if (repeated) return repeated;
    const routed = await chooseByRouter(gate, choice, request);
    return this.unlessRepeated(routed.admission, () => this.begin(routed));
  }

  private async begin(choice: Choice): Promise<Taken> {
    const { skill, admission } = choice;
    const { message } = this.request;
    const turn = this.watched(
      Turn.first(this.gate.agent.description.id, message.contextId, this.engine.services.limits),
    );
    turn.assign(skill, admission.caller);
    turn.receive(message, await this.notes(), true);
    if (skill) await turn.takeInput(skill, message.parts, choice.data);
    else turn.writer.add(questionEntry(turn.fold, choice.skills.question(nextQuestionId(turn.fold))));

    if (skill?.definition.options.respondWith === 'message') {
      return {
        kind: 'unstored',
        run: this.engine.runUnstored(turn.writer, skill, { admission, input: turn.input }),
      };
    }
    return this.storeNewlyOwned(turn, admission);
  }

  private async continue(head: TaskHead, admission: Admission): Promise<Taken> {
    const { message } = this.request;
    const { log, limits } = this.engine.services;
    if (message.contextId !== undefined && message.contextId !== head.contextId) {
      throw invalidParam('message.contextId', 'is not the context of the task');
    }
    const fold = await log.load(head);
    if (!fold) throw taskNotFound();
    const turn = this.watched(Turn.next(fold, limits));
    if (fold.turns >= limits.turns) {
      throw new A2aError('InvalidParams', `The task is at limits.turns (${limits.turns}). Start a new one.`);
    }
    if (!fold.skill) {
      const picked = await this.pickSkill(turn, admission);
      return head.callerId === null ? this.storeNewlyOwned(turn, picked) : this.store(turn, picked);
    }
    await turn.answer(message, await this.notes(), this.engine.skillOf(fold), 'caller');
    return this.store(turn, admission);
  }

  /** The message answers which skill is wanted. The task's first message is the input, unless this one brings its own. */
  private async pickSkill(turn: Turn, asker: Admission): Promise<Admission> {
    const { gate, request } = this;
    const { fold } = turn;
    const { parts } = request.message;
    const isNamed = namedSkill(request) !== undefined;
    let choice = await chooseByRule(
      gate,
      (skills) => (isNamed ? undefined : skills.answered(request)) ?? skills.pick(request),
    );
    if (!choice.skill && gate.agent.router) choice = await chooseByRouter(gate, choice, request);
    const { skill, skills, admission } = choice;
    if (fold.caller && admission.caller?.id !== fold.caller.id) throw taskNotFound();

    const found = findData(parts, this.engine.services.limits);
    const value = found && found.problem === undefined ? found.value : undefined;
    const hasData =
      Array.isArray(value) || (isJsonObject(value) && !('skillId' in value || 'skill_id' in value));
    const bringsInput =
      skill !== undefined &&
      (hasData || parts.some((part) => part.raw !== undefined || part.url !== undefined));
    if (skill) turn.assign(skill, admission.caller);
    turn.receive(request.message, await this.notes(), bringsInput);
    if (!skill) {
      const question = skills.question(fold.question?.id ?? nextQuestionId(fold));
      turn.writer.add(questionEntry(fold, question, objection('that names none of these skills')));
      return asker;
    }
    await turn.takeInput(skill, hasData ? parts : fold.input.parts, choice.data);
    return admission;
  }

  /** Stores the turn that may give the task its owner, who must have room for it. */
  private storeNewlyOwned(turn: Turn, admission: Admission): Promise<Taken> {
    const { caller } = turn.fold;
    return caller
      ? this.services.openTasks.admit(caller.id, () => this.store(turn, admission))
      : this.store(turn, admission);
  }

  private store(turn: Turn, admission: Admission): Promise<Taken> {
    const config = this.request.configuration?.taskPushNotificationConfig;
    if (!config) return this.commit(turn, admission);
    const { id, turns } = turn.fold;
    const from = { id, version: turn.receivedAt };
    return this.services.pushConfigs.register(from, config, this.gate.call.version, turns === 1, (webhook) =>
      this.commit(turn, admission, webhook),
    );
  }

  private async commit(turn: Turn, admission: Admission, webhook?: StoredWebhook): Promise<Taken> {
    const committed = await this.engine.commit(turn.writer, {
      skill: turn.runs,
      start: { admission, input: turn.input },
      messageKey: this.keyOf(admission),
      webhook,
    });
    if (committed.outcome !== 'written') {
      throw new A2aError('UnsupportedOperation', 'The task has just moved on, and takes no message now.');
    }
    return { kind: 'stored', turn, committed };
  }

  /** A repeat shows as a refusal of some kind, so the usual case is spared the look-up. */
  private async unlessRepeated(admission: Admission, take: () => Promise<Taken>): Promise<Taken> {
    try {
      return await take();
    } catch (error) {
      const repeated =
        error instanceof A2aError && error.cause === undefined && (await this.firstTaskOf(admission));
      if (repeated) return repeated;
      throw error;
    }
  }

  private async firstTaskOf(admission: Admission): Promise<Taken | undefined> {
    const key = this.keyOf(admission);
    const id = key && (await this.engine.log.index.findMessage(key));
    return id ? { kind: 'repeated', head: (await this.gate.openTask(id)).head } : undefined;
  }

  private keyOf({ caller }: Admission): string | undefined {
    const { deduplicate } = this.services;
    if (deduplicate === 'never' || (deduplicate === 'identified' && !caller)) return undefined;
    const { request, gate } = this;
    return digest([
      gate.agent.description.id,
      caller?.id ?? null,
      request.message,
      namedSkill(request) ?? null,
    ]);
  }

  private async notes(): Promise<RequestNotes> {
    const { message, metadata, configuration } = this.request;
    const { agentUrl, extensions } = this.gate.call;
    return {
      agentUrl,
      metadata,
      extensions: extensions.length > 0 ? extensions : undefined,
      acceptedOutputModes: configuration?.acceptedOutputModes?.length
        ? configuration.acceptedOutputModes
        : undefined,
      references: message.referenceTaskIds && (await this.gate.readable(message.referenceTaskIds)),
      trace: traceHeaders(),
    };
  }

  private watched(turn: Turn): Turn {
    if (this.streams) turn.stream = { historyLength: this.request.configuration?.historyLength };
    return turn;
  }
}
