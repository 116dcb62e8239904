import {
  Controller,
  Get,
  Query,
  UseGuards,
  UseInterceptors,
  type CallHandler,
  type ExecutionContext,
  type NestInterceptor,
} from '@nestjs/common';
import { AgentSkill, FileParts, RouteSkill, TextPart, type IncomingFile } from 'nest-a2a';
import { of, tap } from 'rxjs';
import { ADAPTERS, startApp, type TestApp } from '../support/app.js';

/** By the rule of Nest's `CacheInterceptor`: a GET's result is kept under its URL. */
class Cache implements NestInterceptor {
  private readonly kept = new Map<string, unknown>();

  intercept(context: ExecutionContext, next: CallHandler) {
    const { method, originalUrl } = context.switchToHttp().getRequest();
    if (method !== 'GET') return next.handle();
    if (this.kept.has(originalUrl)) return of(this.kept.get(originalUrl));
    return next.handle().pipe(tap((value) => this.kept.set(originalUrl, value)));
  }
}

@Controller('words')
@UseGuards({ canActivate: (context) => context.switchToHttp().getRequest().method === 'GET' })
@UseInterceptors(Cache)
class Words {
  @Get('loud')
  @AgentSkill({ description: 'Shouts.' })
  shout(@TextPart() text: string) {
    return text.toUpperCase();
  }

  @Get('quiet')
  @RouteSkill({ description: 'Whispers.' })
  whisper(@TextPart() text = '') {
    return text.toLowerCase();
  }

  @Get('names')
  @RouteSkill({ description: 'Names files.' })
  names(@FileParts() files: IncomingFile[] = []) {
    return files.map((file) => file.name).join();
  }

  @Get('count')
  @RouteSkill({ description: 'Counts.' })
  count(@Query('words') words: string[]) {
    return { count: words.length };
  }
}

describe.each(ADAPTERS)('input that a URL does not hold, on %s', (adapter) => {
  let app: TestApp;
  beforeAll(async () => (app = await startApp({ adapter, controllers: [Words] })));
  afterAll(() => app.close());

  it('keeps an @AgentSkill on a GET route out of a cache by URL', async () => {
    for (const word of ['one', 'two']) {
      const { artifacts } = await app.send(word, { skillId: 'shout' });
      expect(artifacts?.[0]?.parts[0]?.text).toBe(word.toUpperCase());
    }
  });

  it('does the same for a @RouteSkill that takes text or files', async () => {
    for (const word of ['ONE', 'TWO']) {
      const whispered = await app.send(word, { skillId: 'whisper' });
      expect(whispered.artifacts?.[0]?.parts[0]?.text).toBe(word.toLowerCase());
      const named = await app.send([{ raw: 'aGk=', filename: word }], { skillId: 'names' });
      expect(named.artifacts?.[0]?.parts[0]?.text).toBe(word);
    }
  });

  it('gives the handler a whole list from the query, or says that it is too long', async () => {
    const count = async (length: number) => {
      const words = Array.from({ length }, (_, index) => `w${index}`);
      const sending = app.send([{ data: { words } }], { skillId: 'count' });
      return sending.then(
        ({ artifacts }) => artifacts?.[0]?.parts[0]?.data,
        ({ message }) => message,
      );
    };
    const tooLong = expect.stringContaining('1001 values for the query');
    expect(await count(1000)).toEqual({ count: 1000 });
    expect(await count(1001)).toEqual(adapter === 'fastify' ? { count: 1001 } : tooLong);
  });
});
