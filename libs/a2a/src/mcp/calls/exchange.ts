import { ProtocolError } from '@modelcontextprotocol/server';
import type { ServedAgent } from '../../http/site-binding.js';
import { callerError } from '../../protocol/bindings/failures.js';
import type { Call } from '../../protocol/operations.js';
import { ERROR_CODES } from '../../wire/error-forms.js';
import type { A2aError } from '../../wire/errors.js';
import type { Toolbox } from '../tools/toolbox.js';

/** One HTTP request, as both the endpoint and the handlers behind the SDK know it. */
export class Exchange {
  /** What the caller is to hear as an HTTP status, if nothing has been sent yet. */
  refusal: A2aError | undefined;
  /** Whether a handler has begun, and whether it has ended. */
  isHandled = false;
  isAnswered = false;

  constructor(
    readonly served: ServedAgent,
    readonly toolbox: Toolbox,
    readonly call: Call,
    readonly waitMs: number,
  ) {}

  /** The SDK would tell the caller the message of any error, so only those that are meant for it get there. */
  async settle<T>(handling: Promise<T>): Promise<T> {
    this.isHandled = true;
    try {
      return await handling;
    } catch (thrown) {
      if (thrown instanceof ProtocolError) throw thrown;
      this.refusal = callerError(thrown);
      throw new ProtocolError(ERROR_CODES[this.refusal.kind].jsonRpc, this.refusal.message);
    } finally {
      this.isAnswered = true;
    }
  }
}
