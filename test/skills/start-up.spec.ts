import { Body, Controller, Injectable, Module, Param, Query, Res, Scope, UseGuards } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { IsString } from 'class-validator';
import {
  A2aModule,
  A2aTasks,
  AgentSkill,
  DataPart,
  Emits,
  FileParts,
  IncomingFile,
  TaskContext,
  TextPart,
  type A2aOptions,
} from 'nest-a2a';
import { caller, startApp, type AppSetup } from '../support/app.js';
import { responseOf } from '../support/rebuild.js';

class Note {
  @IsString() text!: string;
}
class Bare {}
interface Shape {
  text: string;
}
const description = 'A skill.';

@Controller()
class Fine {
  @AgentSkill({ description }) sayHello() {
    return 'hello';
  }
}

// prettier-ignore
const mistakes: [string, () => AppSetup, RegExp][] = [
  ['a duplicate id and version', () => {
    @Controller() class Twin { @AgentSkill({ description, id: 'say-hello' }) again() {} }
    return { controllers: [Fine, Twin] };
  }, /Fine\.sayHello and Twin\.again are both version 1 .* another id or version/],
  ['two defaults', () => {
    @Controller() class Two {
      @AgentSkill({ description, default: true }) one() {}
      @AgentSkill({ description, default: true }) two() {}
    }
    return { controllers: [Two] };
  }, /Two\.one and Two\.two are both the default.*Remove/],
  ['an interface as input', () => {
    @Controller() class Erased { @AgentSkill({ description }) go(@DataPart() _shape: Shape) {} }
    return { controllers: [Erased] };
  }, /^Erased\.go: .*interface/],
  ['an undecorated class as output', () => {
    @Controller() class Plain { @AgentSkill({ description }) @Emits('data') go(): Bare { return new Bare(); } }
    return { controllers: [Plain] };
  }, /^Plain\.go: .*Bare.*class-validator/],
  ['@Emits on a method that is no skill', () => {
    @Controller() class Stray { @Emits('text') go() {} }
    return { controllers: [Fine, Stray] };
  }, /^Stray\.go has @Emits but is no skill\. Add @AgentSkill/],
  ['@Param()', () => {
    @Controller() class Routed { @AgentSkill({ description }) go(@Param('id') _id: string) {} }
    return { controllers: [Routed] };
  }, /^Routed\.go: @Param\(\).*@DataPart/],
  ['@Query()', () => {
    @Controller() class Routed { @AgentSkill({ description }) go(@Query() _query: Note) {} }
    return { controllers: [Routed] };
  }, /^Routed\.go: @Query\(\).*@DataPart/],
  ['@Res()', () => {
    @Controller() class Routed { @AgentSkill({ description }) go(@Res() _reply: object) {} }
    return { controllers: [Routed] };
  }, /^Routed\.go: @Res\(\).*Return the result/],
  ["@Body('field')", () => {
    @Controller() class Routed { @AgentSkill({ description }) go(@Body('text') _text: string) {} }
    return { controllers: [Routed] };
  }, /^Routed\.go: .*whole DTO/],
  ['a parameter with no decorator', () => {
    @Controller() class Forgot { @AgentSkill({ description }) go(_note: Note) {} }
    return { controllers: [Forgot] };
  }, /^Forgot\.go: parameter 0 .*@DataPart/],
  ['a DTO with no decorator beside other parameters', () => {
    @Controller() class Forgot { @AgentSkill({ description }) go(@TextPart() _text: string, _note: Note) {} }
    return { controllers: [Forgot] };
  }, /^Forgot\.go: parameter 1 .*@DataPart/],
  ['a guard that Nest would skip', () => {
    class Lock { canActivate = () => false; }
    class Made { @AgentSkill({ description }) @UseGuards(Lock) go() {} }
    return { providers: [{ provide: Made, useFactory: () => new Made() }] };
  }, /^Made\.go: Nest does not build Lock .* List Made itself/],
  ['a request-scoped guard that no module provides', () => {
    @Injectable({ scope: Scope.REQUEST }) class Lock { canActivate = () => false; }
    return { controllers: [Fine], agent: { guards: [Lock] } };
  }, /^Lock is request-scoped\. Add it to the providers/],
  ['an agent with no public skill', () => ({}), /"Test agent" has no public skill.*@AgentSkill/],
  ['an extended skill with no way to sign in', () => {
    @Controller() class Hidden { @AgentSkill({ description, visibility: 'extended' }) go() {} }
    return { controllers: [Fine, Hidden] };
  }, /^Hidden\.go .*securitySchemes/],
  ['two agents on one path', () => ({
    controllers: [Fine],
    options: { agents: [{ name: 'A', description, path: '/x/' }, { name: 'B', description, path: 'x' }] },
  }), /"A" and "B" both have path: \/x/],
  ['signing keys with no public URL', () => ({ controllers: [Fine], options: { signingKeys: [{}] } }), /signingKeys needs publicUrl/],
  ['a TaskContext with no decorator', () => {
    @Controller() class Forgot { @AgentSkill({ description }) go(@DataPart() _note: Note, _task: TaskContext) {} }
    return { controllers: [Forgot] };
  }, /^Forgot\.go: parameter 1 .*@CurrentTask/],
  ['one file where a list is given', () => {
    @Controller() class One { @AgentSkill({ description }) go(@FileParts({ max: 1 }) _file: IncomingFile) {} }
    return { controllers: [One] };
  }, /^One\.go: .*IncomingFile\[]/],
  ['a file extension as a media type', () => {
    @Controller() class Pdf { @AgentSkill({ description }) go(@FileParts({ accept: '.pdf' }) _files: IncomingFile[]) {} }
    return { controllers: [Pdf] };
  }, /^Pdf\.go: .*application\/pdf.*not "\.pdf"/],
  ['a misspelt value of a skill option', () => {
    @Controller() class Shy { @AgentSkill({ description, visibility: 'private' as never }) go() {} }
    return { controllers: [Shy] };
  }, /^Shy\.go: .*visibility .*'public' or 'extended'/],
  ['a misspelt agent option', () => ({ controllers: [Fine], agent: { guard: [] } as never }), /no option "guard" of the agent .*guards/],
  ['a misspelt module option', () => ({ controllers: [Fine], options: { storage: {} } as never }), /no option "storage" of A2aModule.*store/],
  ['a time that is text', () => ({ controllers: [Fine], options: { retention: { waitingMs: '60000' } as never } }), /retention\.waitingMs must be a number.*not '60000'/],
  ['a time that is NaN', () => ({ controllers: [Fine], options: { retention: { finishedMs: NaN } } }), /retention\.finishedMs must be a number.*not NaN/],
  ['a time that no timer takes', () => ({ controllers: [Fine], options: { push: { timeoutMs: Infinity } } }), /push\.timeoutMs must be a number from 0 to 2147483647/],
  ['a misspelt limit', () => ({ controllers: [Fine], options: { limits: { part: 1 } as never } }), /limits\.part is no limit/],
];

it.each(mistakes)('stops at start-up for %s, and names the remedy', async (_, setup, message) => {
  await expect(startApp(setup())).rejects.toThrow(message);
});

it('refuses a static method as a skill', () => {
  expect(() => {
    class Still {
      @AgentSkill({ description }) static go() {}
    }
    return Still;
  }).toThrow(/^Still\.go: .*instance method/);
});

it('keeps the methods of options that are an instance of a class', async () => {
  class Options implements A2aOptions {
    agents = [{ name: 'Known', description }];
    private readonly user = 'ada';
    identify() {
      return { id: this.user };
    }
  }
  @Module({ imports: [A2aModule.forRootAsync({ useFactory: () => new Options() })], controllers: [Fine] })
  class Root {}
  const said: string[] = [];
  const logger = { log: (line: string) => said.push(line), warn() {}, error() {} };
  const app = await NestFactory.create(Root, { logger, abortOnError: false });
  await app.listen(0, '127.0.0.1');
  const url = `${await app.getUrl()}/a2a`;
  const { id } = await caller(url).send('hi');
  expect((await app.get(A2aTasks).get(id))?.caller).toEqual({ id: 'ada' });
  expect(said).toContain(`Known is at ${url}, with say-hello`);
  await app.close();
});

it("serves several agents, each with its own modules' skills and its own tasks", async () => {
  @Controller()
  class Other {
    @AgentSkill({ description }) wave() {
      return 'wave';
    }
  }
  @Module({ controllers: [Fine] })
  class First {}
  @Module({ controllers: [Other] })
  class Second {}
  const agents = [
    { name: 'First', description, path: '/first', include: [First] },
    { name: 'Second', description, path: '/', include: [Second] },
  ];
  const app = await startApp({ imports: [First, Second], options: { agents } });
  const second = caller(`${app.origin}/`);

  const task = await app.send('hi');
  expect(responseOf(task)).toEqual([{ text: 'hello' }]);
  expect(responseOf(await second.send('hi'))).toEqual([{ text: 'wave' }]);
  await expect(second.get(task.id)).rejects.toMatchObject({ code: -32001 });
  await app.close();
});

@Injectable()
class Settings {
  create(): A2aOptions {
    return { agents: [{ name: 'Quiet', description }] };
  }
}
@Module({ providers: [Settings], exports: [Settings] })
class SettingsModule {}

it.each([
  ['useClass', { useClass: Settings }],
  ['useExisting', { imports: [SettingsModule], useExisting: Settings }],
  [
    'useFactory',
    {
      imports: [SettingsModule],
      inject: [Settings],
      useFactory: async (settings: Settings) => settings.create(),
    },
  ],
])('takes its options from %s, and runs with no HTTP server', async (_, options) => {
  @Module({ imports: [A2aModule.forRootAsync(options)], controllers: [Fine] })
  class Root {}
  const context = await NestFactory.createApplicationContext(Root, { logger: false, abortOnError: false });
  await expect(context.get(A2aTasks).list()).resolves.toEqual({ records: [], cursor: undefined });
  await context.close();
});
