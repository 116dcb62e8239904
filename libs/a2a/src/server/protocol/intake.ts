import { textOf } from '../../content/parts.js';
import { acceptAnswer, draftTask, storeDraft, type StoredMessage } from '../../tasks/intake/index.js';
import { taskNotFound } from '../../tasks/reading/index.js';
import type { Run } from '../../tasks/workflow/index.js';
import type { TaskHead } from '../../tasks/store.js';
import { A2aError, invalidParam } from '../../wire/errors.js';
import type { SendRequest } from '../../wire/types.js';
import { CallerMessage, isFromParent, type MessageServices } from './messages/caller-message.js';
import { AnswerMatcher } from './messages/answer-matcher.js';
import type { Gate } from './gate.js';
import { withAddressRead } from './messages/open-questions.js';
import type { AdmittedChoice } from './messages/skill-choice.js';
import { hasTenantAtSkills } from './skill-guards.js';

/** What a message has led to. */
export type Accepted =
  /** It is stored, and any run that it leads to has started. */
  | ({ kind: 'stored' } & StoredMessage)
  /** It has been here before, and this is its task. */
  | { kind: 'repeated'; head: TaskHead }
  /** Its skill answers with a bare message. */
  | { kind: 'unstored'; run: Run };

/** Takes a caller's message in: finds the task that it answers, or the skill for a new one. */
export class Intake {
  private readonly request: SendRequest;
  private readonly sender: CallerMessage;

  constructor(
    private readonly services: MessageServices,
    private readonly gate: Gate,
    request: SendRequest,
    streams: boolean,
  ) {
    this.request = gate.call.namesItsTask ? request : withAddressRead(request);
    this.sender = new CallerMessage(services, gate, this.request, streams);
    gate.receive(this.request.message.parts);
  }

  /** A duplicate always ends in some refusal, so only then is its first task looked up. */
  async take(): Promise<Accepted> {
    try {
      return await this.place();
    } catch (error) {
      const id = error instanceof A2aError && error.cause === undefined && (await this.sender.firstTaskId());
      if (!id) throw error;
      return { kind: 'repeated', head: (await this.gate.openTask(id)).head };
    } finally {
      this.sender.settle();
    }
  }

  private async place(): Promise<Accepted> {
    const { gate, request, sender } = this;
    const { taskId, contextId } = request.message;
    if (taskId !== undefined) return this.continue(taskId);
    // A parent, and a typed call, names the task that it answers. It must not be taken for the answer to an earlier call's question.
    const isCall = isFromParent(request) || request.message.metadata?.skillVersion !== undefined;
    if (contextId === undefined || gate.call.namesItsTask || isCall)
      return this.begin(await sender.chooser.choose());

    const answers = new AnswerMatcher(gate, this.services.engine.services, sender, request, contextId);
    const clear = await answers.beforeRouting();
    if (clear) return this.continue(clear.head.id);
    const choice = await sender.chooser.choose();
    const open = await answers.inPlaceOf(choice);
    return open ? this.continue(open.head.id) : this.begin(choice, await answers.inWords());
  }

  private async begin(choice: AdmittedChoice, preface?: string): Promise<Accepted> {
    const { sender } = this;
    const { engine } = this.services;
    const agentId = this.gate.agent.description.id;
    // A task that has no skill yet would have no tenant, and the same id in another could read it.
    if (!choice.chosen && (await hasTenantAtSkills(this.gate, choice.admission.caller)))
      throw invalidParam('metadata.skillId', `is needed here. ${textOf(choice.skills.question('').prompt)}`);
    const draft = await draftTask(engine, sender, { agentId, choice: sender.asSkillChoice(choice), preface });
    if (draft.runs && choice.chosen?.skill.definition.options.respondWith === 'message')
      return { kind: 'unstored', run: engine.runUnstored(draft.writer, draft.runs, draft.start) };
    return { kind: 'stored', ...(await storeDraft(engine, draft)) };
  }

  private async continue(taskId: string): Promise<Accepted> {
    const { sender } = this;
    const { engine } = this.services;
    const { head, admission } = await this.gate.openTask(taskId);
    sender.admission = admission;
    const { contextId = head.contextId } = sender.message;
    if (contextId !== head.contextId)
      throw invalidParam('message.contextId', 'is not the context of the task');
    sender.task = await engine.log.load(head);
    if (!sender.task) throw taskNotFound();
    this.gate.setTask(sender.task);
    return { kind: 'stored', ...(await acceptAnswer(engine, sender, sender.task)) };
  }
}
