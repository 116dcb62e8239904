import { jsonInProse } from '../../../content/find-data.js';
import { ownWords } from '../../../content/own-words.js';
import { findSkill } from '../../../skills/agent/index.js';
import { changedInput, type Admission } from '../../../skills/pipeline/index.js';
import { namedSkill } from '../../../skills/routing/index.js';
import { holdsUuid, isSameOwner, ownerOf } from '../../../tasks/caller.js';
import { keyInTenant } from '../../../tasks/tenant-key.js';
import type { Committed, Engine } from '../../../tasks/scheduler/index.js';
import { digest, type RequestNotes } from '../../../tasks/format/index.js';
import {
  WriteConflict,
  rejection,
  type Admitted,
  type Commit,
  type Draft,
  type Sender,
  type SkillChoice,
  type ExtractRequest,
} from '../../../tasks/intake/index.js';
import { taskNotFound } from '../../../tasks/reading/index.js';
import type { Runnable } from '../../../tasks/workflow/index.js';
import type { TaskFold } from '../../../tasks/state/index.js';
import { traceHeaders } from '../../../platform/telemetry/spans.js';
import type { JsonValue } from '../../../wire/json.js';
import type { Message, SendRequest } from '../../../wire/types.js';
import type { Gate } from '../gate.js';
import type { OpenTasks } from '../open-tasks.js';
import type { PushConfigs } from '../push-configs.js';
import { withRegistrant } from '../unassigned-tasks.js';
import { RouterCalls, type MessageLocks } from './router-calls.js';
import { mayHaveSecret, slowKey } from './secret-keys.js';
import { SkillChooser, type AdmittedChoice } from './skill-choice.js';

/** A parent's message to its child has its id in plain hex, as has a UUID of Python's. */
const HEX_ID = /^[\da-f]{32}$/;

export interface MessageServices {
  engine: Engine;
  pushConfigs: PushConfigs;
  openTasks: OpenTasks;
  deduplicate: 'identified' | 'always' | 'never';
  /** One for each agent. */
  messageLocks: MessageLocks;
}

/** A message that came over a protocol: guards check it, the router may read it, and a duplicate is recognised. */
export class CallerMessage implements Sender {
  readonly from = 'caller';
  readonly message: Message;
  readonly stream: Sender['stream'];
  readonly routerCalls: RouterCalls;
  readonly chooser: SkillChooser;
  /** Who the caller is, according to the guards that ran last. */
  admission: Admission | undefined;
  /** The task that the message answers, once that is known. */
  task: TaskFold | undefined;
  private unlock: (() => void) | undefined;
  private slow: { of: string; key: Promise<string> } | undefined;

  constructor(
    private readonly services: MessageServices,
    private readonly gate: Gate,
    private readonly request: SendRequest,
    streams: boolean,
  ) {
    this.message = request.message;
    this.stream = streams ? { historyLength: request.configuration?.historyLength } : undefined;
    this.routerCalls = new RouterCalls(gate, services.engine, request.message, () => this.assertNew());
    this.chooser = new SkillChooser(
      gate,
      request,
      this.routerCalls,
      (admission) => (this.admission = admission),
    );
  }

  async notes(): Promise<RequestNotes> {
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

  async admit(runnable: Runnable, data: JsonValue | undefined): Promise<Admitted> {
    const skill = findSkill(this.gate.agent, runnable);
    if (!skill) throw taskNotFound();
    const admission = await this.gate.admitInput(skill, data);
    const owner = this.task?.caller;
    if (owner && !isSameOwner(ownerOf(admission.caller), ownerOf(owner))) throw taskNotFound();
    this.admission = admission;
    const { caller, onRoute } = admission;
    const { route } = skill.definition;
    return {
      caller,
      admission,
      had: skill.namesIn(admission),
      changedInput: onRoute && route && changedInput(onRoute, route),
    };
  }

  async chooseSkill(): Promise<SkillChoice> {
    return this.asSkillChoice(await this.chooser.choose(this.task));
  }

  asSkillChoice({ chosen, skills, admission }: AdmittedChoice): SkillChoice {
    if (chosen) return chosen;
    const problem = jsonInProse(ownWords(this.message.parts), this.services.engine.services.limits)?.problem;
    return {
      skill: undefined,
      caller: admission.caller,
      question: (id) => skills.question(id),
      problem,
      secretNames: skills.secretNames,
    };
  }

  extract(task: TaskFold, words: ExtractRequest): Promise<JsonValue | undefined> {
    return this.routerCalls.extract(task, words, this.admission?.caller);
  }

  /** A message that gives a task its owner is stored only if that caller has room for the task. */
  store(draft: Draft, commit: Commit): Promise<Committed> {
    const {
      objection,
      fold: { caller },
    } = draft;
    // A tool is called again with better arguments, so a task that asked for them would only be left behind.
    if (objection && !this.task && this.gate.call.protocol === 'mcp') throw rejection(objection.problems);
    const store = (): Promise<Committed> => this.storeWithWebhook(draft, commit);
    return caller && !draft.wasOwned ? this.services.openTasks.admit(ownerOf(caller), store) : store();
  }

  /** The task that this very message has led to before. */
  async firstTaskId(): Promise<string | undefined> {
    const { index } = this.services.engine.log;
    const key = this.key();
    const id = key && (await index.findMessage(key));
    const other = id === undefined && (await this.otherKeyFor(key));
    return other ? index.findMessage(other) : id;
  }

  /** The message is in, or refused, so any copies that wait for it can go on. */
  settle(): void {
    this.unlock?.();
  }

  private async assertNew(): Promise<void> {
    const key = this.key();
    if (!key) return;
    this.unlock ??= await this.services.messageLocks.acquire(key);
    if (await this.firstTaskId()) throw new WriteConflict('duplicate');
  }

  private async storeWithWebhook({ fold, receivedAt }: Draft, commit: Commit): Promise<Committed> {
    const key = this.key();
    const other = this.otherKeyFor(key);
    // Its first copy may be known by its content: it came before the task had asked for a secret, or is of format 1.
    if (key && other && (await this.services.engine.log.index.findMessage(key)))
      throw new WriteConflict('duplicate');
    const messageKey = other ? await other : key;
    const sent = this.request.configuration?.taskPushNotificationConfig;
    if (!sent) return commit({ messageKey });
    const config = await withRegistrant(this.gate, fold, sent);
    const from = { id: fold.id, version: receivedAt };
    return this.services.pushConfigs.register(
      from,
      config,
      this.gate.call.version,
      fold.turns === 1,
      (webhook) => commit({ messageKey, webhook }),
    );
  }

  /** What is stored in the place of the key of the message's content, if anything. */
  private otherKeyFor(key: string | undefined): Promise<string | undefined> | undefined {
    if (!key) return undefined;
    // A call with a `key` may have other input on each run of its parent, and is one call all the same.
    if (isFromParent(this.request)) return Promise.resolve(this.key(this.message.messageId));
    if (!mayHaveSecret(this.message, this.gate.agent, this.task)) return undefined;
    if (this.slow?.of !== key) this.slow = { of: key, key: slowKey(key) };
    return this.slow.key;
  }

  private key(sent: Message | string = this.message): string | undefined {
    const { request, gate, admission } = this;
    const { deduplicate } = this.services;
    if (!admission || deduplicate === 'never') return undefined;
    const { callerId, tenant } = ownerOf(admission.caller);
    if (deduplicate === 'identified' && callerId === null && !isUnmistakable(request.message))
      return undefined;
    const key = digest([gate.agent.description.id, callerId, sent, namedSkill(request) ?? null]);
    return keyInTenant(key, tenant);
  }
}

/** Whether this is the first message of a task's call to a child, whose id stands for that call. */
export function isFromParent({ message, metadata }: SendRequest): boolean {
  return Boolean(metadata?.hasParent ?? metadata?.parentTaskId) && HEX_ID.test(message.messageId);
}

/** Two anonymous callers may both send "hello" with the id "1", and neither may get the other's task. */
function isUnmistakable({ taskId, messageId, contextId = '' }: Message): boolean {
  return taskId !== undefined || holdsUuid(messageId) || HEX_ID.test(messageId) || holdsUuid(contextId);
}
