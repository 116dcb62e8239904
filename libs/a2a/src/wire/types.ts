import type { JsonObject, JsonValue } from './json.js';

export type ProtocolVersion = '1.0' | '0.3';

/** Where a task stands, as A2A 1.0 names it. */
export type TaskState =
  | 'TASK_STATE_SUBMITTED'
  | 'TASK_STATE_WORKING'
  | 'TASK_STATE_INPUT_REQUIRED'
  | 'TASK_STATE_AUTH_REQUIRED'
  | 'TASK_STATE_COMPLETED'
  | 'TASK_STATE_FAILED'
  | 'TASK_STATE_CANCELED'
  | 'TASK_STATE_REJECTED';

/** One piece of content, as A2A 1.0 JSON. It has exactly one of `text`, `data`, `raw` and `url`. */
export interface Part {
  text?: string;
  /** Any JSON value, `null` included, so test it with `!== undefined`. */
  data?: JsonValue;
  /** A file's bytes, in base64. */
  raw?: string;
  /** Where a file can be fetched. */
  url?: string;
  filename?: string;
  mediaType?: string;
  metadata?: JsonObject;
}

/** One turn of a conversation, as A2A 1.0 JSON. */
export interface Message {
  messageId: string;
  role: 'ROLE_USER' | 'ROLE_AGENT';
  parts: Part[];
  contextId?: string;
  taskId?: string;
  metadata?: JsonObject;
  extensions?: string[];
  referenceTaskIds?: string[];
}

/** An output of a task, as A2A 1.0 JSON. */
export interface Artifact {
  artifactId: string;
  parts: Part[];
  name?: string;
  description?: string;
  metadata?: JsonObject;
  extensions?: string[];
}

/** A task's state, with what the agent said about it. */
export interface TaskStatus {
  state: TaskState;
  message?: Message;
  timestamp?: string;
}

/** A unit of work, as A2A 1.0 JSON. */
export interface Task {
  id: string;
  contextId: string;
  status: TaskStatus;
  artifacts?: Artifact[];
  history?: Message[];
  metadata?: JsonObject;
}

/** A change of a task's status. */
export interface TaskStatusUpdate {
  taskId: string;
  contextId: string;
  status: TaskStatus;
  metadata?: JsonObject;
}

/** A new artifact or, with `append`, more parts for one. */
export interface TaskArtifactUpdate {
  taskId: string;
  contextId: string;
  artifact: Artifact;
  append?: boolean;
  lastChunk?: boolean;
  metadata?: JsonObject;
}

/** One event of a stream or a webhook, as A2A 1.0 JSON. Exactly one of its fields is set. */
export interface TaskEvent {
  task?: Task;
  message?: Message;
  statusUpdate?: TaskStatusUpdate;
  artifactUpdate?: TaskArtifactUpdate;
}

/** A webhook as its caller registers it. */
export interface PushConfig {
  id?: string;
  taskId?: string;
  url: string;
  token?: string;
  authentication?: { scheme: string; credentials?: string };
}

export interface SendRequest {
  message: Message;
  metadata?: JsonObject;
  configuration?: {
    acceptedOutputModes?: string[];
    taskPushNotificationConfig?: PushConfig;
    historyLength?: number;
    returnImmediately?: boolean;
  };
}

export type SendResponse = { task: Task; message?: undefined } | { message: Message; task?: undefined };

export interface ListTasksRequest {
  contextId?: string;
  status?: TaskState;
  pageSize?: number;
  pageToken?: string;
  historyLength?: number;
  statusTimestampAfter?: string;
  includeArtifacts?: boolean;
}

export interface ListTasksResponse {
  tasks: Task[];
  nextPageToken: string;
  pageSize: number;
  totalSize: number;
}
