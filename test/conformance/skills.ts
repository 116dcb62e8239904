import { setTimeout } from 'node:timers/promises';
import { Controller, Injectable } from '@nestjs/common';
import {
  AgentSkill,
  content,
  CurrentTask,
  TaskContext,
  TaskRejectedException,
  TextPart,
  type Message,
  type Route,
  type SkillRouter,
} from 'nest-a2a';

const FILE = { name: 'output.txt', mediaType: 'text/plain' };

/** The suite names the behaviour it wants in the prefix of `messageId`. The first match counts. */
const SKILLS: [prefix: string, skillId: string][] = [
  ['tck-artifact-file-url', 'file-url'],
  ['tck-artifact-file', 'file'],
  ['tck-stream-artifact-file', 'file'],
  ['tck-artifact-text', 'text'],
  ['tck-artifact-data', 'data'],
  ['tck-message-response', 'message'],
  ['tck-input-required', 'converse'],
  ['tck-reject-task', 'reject'],
  ['tck-stream-artifact-chunked', 'chunks'],
  ['test-resubscribe-message-id', 'linger'],
];

@Injectable()
export class PrefixRouter implements SkillRouter {
  route({ messageId }: Message): Route | undefined {
    const [, skillId] = SKILLS.find(([prefix]) => messageId.startsWith(prefix)) ?? [];
    return skillId ? { skillId } : undefined;
  }
}

@Controller()
export class ConformanceSkills {
  @AgentSkill({ description: 'Completes with a greeting.', default: true })
  complete(): string {
    return 'Hello from TCK';
  }

  @AgentSkill({ description: 'Gives text.' })
  text(): string {
    return 'Generated text content';
  }

  @AgentSkill({ description: 'Gives data.' })
  data(): unknown {
    return content({ data: { key: 'value', count: 42 }, mediaType: 'application/json' });
  }

  @AgentSkill({ description: 'Gives a file.' })
  file(): unknown {
    return content({ files: [{ ...FILE, bytes: Buffer.from('tck') }] });
  }

  @AgentSkill({ description: 'Gives a link to a file.' })
  fileUrl(): unknown {
    return content({ files: [{ ...FILE, url: 'https://example.com/output.txt' }] });
  }

  @AgentSkill({ description: 'Answers without a task.', respondWith: 'message' })
  message(@TextPart() _text: string): string {
    return 'Direct message response';
  }

  /** An answer reaches a handler as text, without its id, so the suite's wording tells which one is the last. */
  @AgentSkill({ description: 'Asks until it is told to finish.' })
  async converse(@CurrentTask() task: TaskContext): Promise<string> {
    while ((await task.ask('What next?')).startsWith('TCK history message'));
    return 'Hello from TCK';
  }

  @AgentSkill({ description: 'Rejects the task.' })
  reject(): never {
    throw new TaskRejectedException('rejected');
  }

  @AgentSkill({ description: 'Streams two chunks.' })
  async *chunks(): AsyncIterable<string> {
    yield 'chunk-1 ';
    yield 'chunk-2';
  }

  @AgentSkill({ description: 'Works long enough to be subscribed to.' })
  async linger(@CurrentTask() task: TaskContext): Promise<void> {
    await setTimeout(4000, undefined, { signal: task.signal });
  }
}
