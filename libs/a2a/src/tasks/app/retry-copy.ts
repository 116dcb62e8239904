import { newFileId } from '../../content/download.js';
import type { FileStorage } from '../../content/file-storage.js';
import type { Message, Part } from '../../wire/types.js';
import type { ArtifactEntry, Entry, StatusEntry } from '../format/index.js';
import { storedFileId } from '../workflow/index.js';
import type { TaskFold } from '../state/index.js';

/** Makes the entries of a failed task into those of its retry. */
export class RetryCopy {
  /** The new URL of each stored file. The old task's files are deleted with it. */
  private readonly urls = new Map<string, string>();
  private readonly recordedOutput: Set<ArtifactEntry>;

  constructor(
    failed: TaskFold,
    private readonly taskId: string,
    private readonly storage: FileStorage | undefined,
  ) {
    this.recordedOutput = new Set([...failed.journal.stepOutput.values()].flat());
  }

  /** Gives nothing for what the new task does without. Entries must come in their order. */
  async of(entry: Entry): Promise<Entry | undefined> {
    switch (entry.type) {
      case 'created':
        return { ...entry, id: this.taskId };
      case 'message':
        return { ...entry, message: await this.message(entry.message) };
      case 'assigned':
      case 'data':
      case 'guarded':
      case 'generated':
      case 'understood':
      case 'answer':
      case 'unanswered':
      case 'escalated':
      case 'event':
      case 'event-skipped':
      case 'file':
      case 'waived':
      case 'begun':
      case 'ended':
      case 'dropped':
      case 'reopened':
        return entry;
      case 'inherited':
        return this.of(entry.entry);
      case 'action':
        return entry.action === 'answered' ? { type: 'inherited', entry } : undefined;
      case 'status':
        return this.question(entry);
      case 'artifact':
        return this.stepOutput(entry);
      default:
        return undefined;
    }
  }

  private async question({ status, question }: StatusEntry): Promise<Entry | undefined> {
    if (!question) return undefined;
    const message = status.message && (await this.message(status.message));
    const prompt = await this.parts(question.prompt);
    return {
      type: 'inherited',
      entry: { type: 'status', status: { ...status, message }, question: { ...question, prompt } },
    };
  }

  /** The handler publishes all else again by itself. */
  private async stepOutput(entry: ArtifactEntry): Promise<Entry | undefined> {
    if (!this.recordedOutput.has(entry)) return undefined;
    const artifact = { ...entry.artifact, parts: await this.parts(entry.artifact.parts) };
    return { type: 'inherited', entry: { ...entry, artifact } };
  }

  private async message(message: Message): Promise<Message> {
    const parts = message.role === 'ROLE_AGENT' ? await this.parts(message.parts) : message.parts;
    return { ...message, parts, taskId: this.taskId };
  }

  private async parts(parts: Part[]): Promise<Part[]> {
    const copies: Part[] = [];
    for (const part of parts)
      copies.push(part.url === undefined ? part : { ...part, url: await this.file(part.url) });
    return copies;
  }

  private async file(url: string): Promise<string> {
    const known = this.urls.get(url);
    const id = storedFileId(url);
    const file = known === undefined && id !== undefined ? await this.storage?.open(id) : undefined;
    if (!file) return known ?? url;
    const copy = { id: newFileId(), taskId: this.taskId, name: file.name, mediaType: file.mediaType };
    await this.storage?.save(copy, file.stream);
    const moved = url.slice(0, -file.id.length) + copy.id;
    this.urls.set(url, moved);
    return moved;
  }
}
