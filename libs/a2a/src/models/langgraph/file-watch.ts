import { BaseCallbackHandler } from '@langchain/core/callbacks/base';
import { Logger } from '@nestjs/common';
import type { IncomingFile } from '../../content/incoming-file.js';
import { essenceOf } from '../../content/media-type.js';
import { isTextFile, refusesFile, unreadable } from '../input/caller-input.js';
import { inputOf } from '../../tasks/workflow/index.js';
import type { TaskContext } from '../../tasks/task-context.js';
import type { CallbackArgs } from './graph.js';

/** The media types that LangChain's class for a provider leaves out of its request without a word. */
function droppedBy(provider: unknown, parameters: unknown): RegExp | undefined {
  if (provider === 'anthropic') return /^(audio|video)\/|^image\/(?!(png|jpeg|gif|webp)$)/;
  if (provider !== 'openai' && provider !== 'azure') return undefined;
  const isResponsesApi = 'max_output_tokens' in Object(parameters);
  return isResponsesApi ? /^audio\// : /^video\//;
}

/** Watches the model calls that carry the caller's files, so that the caller hears of one that is not read. */
export class FileWatch extends BaseCallbackHandler {
  name = 'nest-a2a files';
  override awaitHandlers = true;
  override raiseError = true;
  private readonly carried = new Map<string, IncomingFile[]>();
  private readonly refusals = new Map<unknown, IncomingFile[]>();
  private readonly files: IncomingFile[];

  constructor(
    private readonly task: TaskContext,
    private readonly messageId: string | undefined,
  ) {
    super();
    const files = inputOf(task).files;
    this.files = files.filter((file) => !isTextFile(file));
  }

  override handleChatModelStart(
    ...[, messages, runId, , extra, , metadata]: CallbackArgs<'handleChatModelStart'>
  ): void {
    if (this.files.length === 0) return;
    const own = messages.flat().find(({ id }) => id !== undefined && id === this.messageId);
    const types = own?.contentBlocks.map((block) => (block as { mimeType?: string }).mimeType) ?? [];
    const carried = this.files.filter(({ mediaType }) => types.includes(mediaType));
    if (carried.length > 0) this.carried.set(runId, carried);

    const pattern = droppedBy(metadata?.ls_provider, extra?.invocation_params);
    const dropped = carried.filter(({ mediaType }) => pattern?.test(essenceOf(mediaType) ?? ''));
    if (dropped.length === 0) return;
    const error = new Error(`The provider's class would leave out ${dropped.length} of the caller's files.`);
    this.refusals.set(error, dropped);
    throw error;
  }

  override handleLLMError(error: unknown, runId: string): void {
    const carried = this.carried.get(runId);
    if (carried && refusesFile(error)) this.refusals.set(error, carried);
  }

  /** What to throw for the error that ended the graph. Middleware may have wrapped a refusal, or got over it. */
  explain(error: unknown): unknown {
    for (let cause = error; cause; cause = (cause as Error).cause) {
      const files = this.refusals.get(cause);
      if (!files) continue;
      new Logger('runGraph').warn(`Task ${this.task.id}: ${(cause as Error).message}`);
      return unreadable(files, cause);
    }
    return error;
  }
}
