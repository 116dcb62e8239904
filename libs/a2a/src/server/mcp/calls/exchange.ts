import {
  CLIENT_CAPABILITIES_META_KEY,
  MissingRequiredClientCapabilityError,
  ProtocolError,
  type ClientCapabilities,
  type ServerContext,
} from '@modelcontextprotocol/server';
import type { ServedAgent } from '../../http/site-binding.js';
import { callerError } from '../../protocol/bindings/failures.js';
import type { Call } from '../../protocol/operations.js';
import { ERROR_CODES, type A2aError } from '../../../wire/errors.js';
import type { Toolbox } from '../tools/toolbox.js';

export const TASKS_EXTENSION = 'io.modelcontextprotocol/tasks';

/** A client that can poll gets its handle early, so that a dropped connection costs it nothing. */
const WAIT_BEFORE_HANDLE_MS = 500;

/** One HTTP request, as both the endpoint and the handlers behind the SDK know it. */
export class Exchange {
  /** What the caller is to hear as an HTTP status, if nothing has been sent yet. */
  refusal: A2aError | undefined;
  /** Whether a handler has begun, and whether it has ended. */
  isHandled = false;
  isAnswered = false;
  /** What the client can do. Only one of 2026 says so with each request. */
  capabilities: ClientCapabilities | undefined;
  /** Tells the client how the task is getting on. Absent where it has not asked. */
  progress: ((message: string) => void) | undefined;

  constructor(
    readonly served: ServedAgent,
    readonly toolbox: Toolbox,
    readonly call: Call,
    private readonly longestWaitMs: number,
  ) {}

  get takesForms(): boolean {
    const modes = this.capabilities?.elicitation;
    return modes !== undefined && (modes.form !== undefined || modes.url === undefined);
  }

  get takesHandles(): boolean {
    return this.capabilities?.extensions?.[TASKS_EXTENSION] !== undefined;
  }

  get waitMs(): number {
    return Math.min(this.longestWaitMs, this.takesHandles ? WAIT_BEFORE_HANDLE_MS : Infinity);
  }

  /** Runs a request's handler. The SDK would tell the caller the message of any error, so only those meant for it get there. */
  async handle<T>({ mcpReq }: ServerContext, handler: () => Promise<T>): Promise<T> {
    const envelope = mcpReq.envelope as { [CLIENT_CAPABILITIES_META_KEY]?: ClientCapabilities } | undefined;
    const progressToken = mcpReq._meta?.progressToken;
    let count = 0;
    this.isHandled = true;
    this.capabilities = envelope?.[CLIENT_CAPABILITIES_META_KEY];
    if (progressToken !== undefined) {
      this.progress = (message) => {
        const params = { progressToken, progress: ++count, message };
        // A client that has left misses nothing.
        mcpReq.notify({ method: 'notifications/progress', params }).catch(() => undefined);
      };
    }
    try {
      return await handler();
    } catch (thrown) {
      if (thrown instanceof ProtocolError) throw thrown;
      this.refusal = callerError(thrown);
      throw new ProtocolError(ERROR_CODES[this.refusal.kind].jsonRpc, this.refusal.message);
    } finally {
      this.isAnswered = true;
    }
  }
}

export function extensionNeeded(): ProtocolError {
  return new MissingRequiredClientCapabilityError({
    requiredCapabilities: { extensions: { [TASKS_EXTENSION]: {} } },
  });
}
