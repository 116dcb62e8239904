import type {
  ListTasksResponse,
  ProtocolVersion,
  PushConfig,
  Task,
  TaskEvent,
  TaskState,
  TaskStatusUpdate,
} from './types.js';
import { protoCard, protoEvent, protoPushConfig, protoTask } from './legacy/write-proto.js';
import { legacyEvent, legacyPushConfig, legacyTask } from './legacy/write-json.js';
import { isActive, isFinal } from './states.js';

/** How one version of one binding writes results. */
export interface Dialect {
  /** Whether a stream must close with a status that is marked `final`. */
  marksFinal: boolean;
  /** Also the result of a send, which has the form of an event. */
  event(event: TaskEvent, final: boolean): unknown;
  task(task: Task): unknown;
  tasks(page: ListTasksResponse): unknown;
  pushConfig(config: PushConfig): unknown;
  pushConfigs(page: { configs: PushConfig[]; nextPageToken: string }): unknown;
  /** Takes the card in this dialect's protocol version. */
  card(card: object): unknown;
  /** The result of an operation that has none. */
  empty: unknown;
}

const asItIs = (value: unknown): unknown => value;

const CURRENT: Dialect = {
  marksFinal: false,
  event: asItIs,
  task: asItIs,
  tasks: asItIs,
  pushConfig: asItIs,
  pushConfigs: asItIs,
  card: asItIs,
  empty: {},
};

export const JSON_RPC_DIALECTS: Record<ProtocolVersion, Dialect> = {
  '1.0': CURRENT,
  '0.3': {
    marksFinal: true,
    event: legacyEvent,
    task: legacyTask,
    tasks: (page) => ({ ...page, tasks: page.tasks.map(legacyTask) }),
    pushConfig: legacyPushConfig,
    pushConfigs: ({ configs }) => configs.map(legacyPushConfig),
    card: asItIs,
    empty: null,
  },
};

export const REST_DIALECTS: Record<ProtocolVersion, Dialect> = {
  '1.0': CURRENT,
  '0.3': {
    marksFinal: true,
    event: protoEvent,
    task: protoTask,
    tasks: ({ tasks }) => tasks.map(protoTask),
    pushConfig: protoPushConfig,
    pushConfigs: (page) => ({ ...page, configs: page.configs.map(protoPushConfig) }),
    card: protoCard,
    empty: {},
  },
};

/** Writes the events of one stream in a dialect, and knows which status closes it. */
export class StreamWriter {
  /** The status of a snapshot that is already the stream's last. */
  private unannounced: TaskStatusUpdate | undefined;

  constructor(
    private readonly dialect: Dialect,
    private readonly kind: 'send' | 'subscription',
  ) {}

  write(event: TaskEvent): unknown {
    const { task, statusUpdate } = event;
    if (statusUpdate) this.unannounced = undefined;
    if (task && this.dialect.marksFinal && this.closes(task.status.state)) {
      this.unannounced = { taskId: task.id, contextId: task.contextId, status: task.status };
    }
    return this.dialect.event(event, statusUpdate !== undefined && this.closes(statusUpdate.status.state));
  }

  /** What is still owed at the end: 0.3 callers wait for a final status, even after a snapshot that says it all. */
  end(): unknown[] {
    return this.unannounced ? [this.dialect.event({ statusUpdate: this.unannounced }, true)] : [];
  }

  private closes(state: TaskState): boolean {
    return this.kind === 'send' ? !isActive(state) : isFinal(state);
  }
}
