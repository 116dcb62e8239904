import { Controller, Injectable, UseGuards } from '@nestjs/common';
import { IsInt, IsOptional, IsString } from 'class-validator';
import {
  AgentSkill,
  CurrentTask,
  DataPart,
  FileParts,
  InvalidInputException,
  partsToText,
  TaskContext,
  TextPart,
  type IncomingFile,
} from 'nest-a2a';
import { sendParams, startApp, type TestApp } from '../support/app.js';
import { responseOf, statusText } from '../support/rebuild.js';

const EXTENSION = 'https://github.com/a2aproject/experimental-ext-structured-input/tree/main/v1';
const description = 'Says what it got.';

class Trip {
  @IsString() city!: string;
  @IsInt() days!: number;
}
class TripV2 extends Trip {
  @IsInt() people!: number;
}
class Stay extends Trip {
  @IsString() hotel!: string;
}
class Weather {
  @IsString() city!: string;
  @IsOptional() @IsString() unit?: string;
}

const said = (name: string, value: unknown) => `${name} ${JSON.stringify(value)}`;
const signIn = {
  canActivate(context: any) {
    const request = context.switchToHttp().getRequest();
    request.user = request.headers['x-user'] && { id: request.headers['x-user'] };
    return Boolean(request.user);
  },
};

// prettier-ignore
@Controller()
class Travel {
  @AgentSkill({ id: 'trip', version: 2, description }) tripV2(@DataPart() trip: TripV2) { return said('trip2', trip); }
  @AgentSkill({ description }) trip(@DataPart() trip: Trip, @TextPart() text: string) { return said('trip', trip) + (text.startsWith('note') ? text : ''); }
  @AgentSkill({ description }) trips(@DataPart([Trip]) trips: Trip[]) { return said('trips', trips.length); }
  @AgentSkill({ description }) stay(@DataPart() stay: Stay) { return said('stay', stay); }
  @AgentSkill({ description, onInvalidInput: 'reject' }) weather(@DataPart() weather: Weather) {
    if (weather.city === 'Atlantis') throw new InvalidInputException([{ pointer: '/city', message: 'is unknown' }]);
    return said('weather', weather);
  }
  @AgentSkill({ description }) async scan(@FileParts({ accept: 'image/*', max: 1 }) files: IncomingFile[], @DataPart() trip: Weather) {
    return said('scan', [await files[0]!.text(), trip.city]);
  }
  @AgentSkill({ description }) @UseGuards(signIn) smallTalk(@TextPart() text: string, @CurrentTask() task: TaskContext) {
    return said(`talk ${task.caller?.id}`, text);
  }
}

let app: TestApp;
beforeAll(async () => (app = await startApp({ controllers: [Travel] })));
afterAll(() => app.close());

const rome = { city: 'Rome', days: 2 };
const ROME = 'trip {"city":"Rome","days":2}';
const text = async (sending: ReturnType<TestApp['send']>) => responseOf(await sending)?.[0]!.text;
const jsonFile = (value: string) => ({
  raw: Buffer.from(value).toString('base64'),
  mediaType: 'application/json',
});
const vendor = (skill: string, version: number) =>
  `application/vnd.test-agent.${skill}.input.v${version}+json`;

describe('input', () => {
  it.each([
    ['a data part with more than is declared', [{ data: { ...rome, admin: true } }]],
    ['bare JSON text', [{ text: ` ${JSON.stringify(rome)}\n` }]],
    [
      'a code fence among prose',
      [{ text: `Sure:\r\n\`\`\`json\r\n${JSON.stringify(rome)}\r\n\`\`\`\r\nThanks!` }],
    ],
    ['a one-line code fence', [{ text: `\`\`\`${JSON.stringify(rome)}\`\`\`` }]],
    ['a JSON file with a byte-order mark', [jsonFile(`\uFEFF${JSON.stringify(rome)}`)]],
    ['a JSON file beside a text that is a number', [{ text: '1' }, jsonFile(JSON.stringify(rome))]],
    ['the typed one of two data parts', [{ data: { ui: 1 } }, { data: rome, mediaType: vendor('trip', 1) }]],
  ])('comes from %s', async (_, parts) => {
    expect(await text(app.send(parts, { skillId: 'trip' }))).toBe(ROME);
  });

  it.each([
    ['two data parts', [{ data: rome }, { data: rome }], /2 data parts, which is ambiguous/],
    ['two code fences', [{ text: '```\n{}\n``` or ```\n[]\n```' }], /2 pieces of JSON/],
    ['two JSON files', [jsonFile('{}'), jsonFile('{}')], /2 JSON files/],
    [
      'JSON in both a text and a file',
      [{ text: JSON.stringify(rome) }, jsonFile('{}')],
      /2 pieces of JSON .* ambiguous/,
    ],
    ['broken JSON', [{ text: '{"city": "Rome",}' }], /not valid JSON/],
    ['JSON nested too deep', [{ text: '['.repeat(101) + ']'.repeat(101) }], /limits\.depth/],
    ['JSON of millions of objects', [{ text: `[${'{},'.repeat(1_100_000)}{}]` }], /limits\.requestBytes/],
    ['prose', [{ text: 'Two days in Rome' }], /input is missing[^]*"?days"?: integer/],
    ['a number as a string', [{ data: { ...rome, days: '5' } }], /\/days: must be/],
    ['an inexact integer', [{ text: '{"city":"Rome","days":9007199254740993}' }], /\/days: /],
  ])('is asked for again after %s', async (_, parts, why) => {
    const task = await app.send(parts, { skillId: 'trip' });
    expect(task.status.state).toBe('TASK_STATE_INPUT_REQUIRED');
    expect(statusText(task)).toMatch(why);
  });

  it('is asked for in words, with its schema and its errors, under one id until it is valid', async () => {
    const first = await app.send([{ text: 'note this' }, { data: { city: 7 } }], { skillId: 'trip' });
    const [, schema, errors] = first.status.message!.parts as any[];
    expect(schema).toMatchObject({
      data: { required: ['city', 'days'] },
      metadata: { [EXTENSION]: { type: 'input_schema' } },
    });
    expect(errors.metadata).toEqual({ [EXTENSION]: { type: 'validation_error' } });
    expect(errors.data.errors.map((error: any) => error.instanceLocation)).toEqual(['/city', '/days']);

    const unmerged = await app.send([{ data: { city: 'Rome' } }], { taskId: first.id });
    expect(unmerged.status.message!.parts[1]!.metadata).toEqual(schema.metadata);
    expect(statusText(await app.send([{ data: { days: 2 } }], { taskId: first.id }))).toContain('/city');
    expect(await text(app.send([{ data: rome }], { taskId: first.id }))).toBe(`${ROME}note this`);
  });

  it('can be corrected by JSON in text after a wrong data part', async () => {
    const { id } = await app.send([{ data: {} }], { skillId: 'trip' });
    expect(await text(app.send(JSON.stringify(rome), { taskId: id }))).toBe(ROME);
  });

  it.each(['Here it is.', '1'])('keeps its data while a missing file is supplied with %j', async (words) => {
    const asked = await app.send('{"city":"Rome"}', { skillId: 'scan' });
    expect(statusText(asked)).not.toContain('Answer with JSON');
    expect(statusText(asked)).toContain('send 1 file (image/*)');
    const parts = [{ text: words }, { raw: 'YQ==', mediaType: 'image/png' }];
    expect(await text(app.send(parts, { taskId: asked.id }))).toBe('scan ["a","Rome"]');
  });

  it.each([{ city: 7 }, { city: 'Atlantis' }])(
    "is refused with 'reject', and leaves no task: %j",
    async (data) => {
      const { error } = await app.rpc(
        'SendMessage',
        sendParams([{ data }], { skillId: 'weather', contextId: 'rejected' }),
      );
      expect(error.code).toBe(-32602);
      expect(error.data).toContainEqual({
        '@type': 'type.googleapis.com/google.rpc.BadRequest',
        fieldViolations: [{ field: '/city', description: expect.any(String) }],
      });
      expect((await app.tasks.list({ contextId: 'rejected' })).records).toEqual([]);
    },
  );
});

describe('routing', () => {
  const people = { ...rome, people: 3 };

  it.each([
    ["skill_id in the request's metadata", [{ data: people }], { metadata: { skill_id: 'trip' } }, /^trip /],
    ['skillVersion', [{ data: people }], { skillId: 'trip', metadata: { skillVersion: 2 } }, /^trip2 /],
    [
      "a part's media type and its version",
      [{ data: people, mediaType: vendor('trip', 2).toUpperCase() }],
      {},
      /^trip2 /,
    ],
    ['the most keys', [{ data: { ...rome, hotel: 'Eden' } }], {}, /^stay /],
    ['the only tied skill that misses no key', [{ data: rome }], {}, /^trip /],
    ['the keys of JSON in text', JSON.stringify(rome), {}, /^trip /],
    ["the keys of a list's items", [{ data: [rome, rome] }], {}, /^trips 2/],
    [
      "a file's media type",
      [{ data: { city: 'Rome' } }, { raw: 'YQ==', mediaType: 'image/png' }],
      {},
      /^scan /,
    ],
  ])('goes by %s', async (_, parts, options, expected) => {
    expect(await text(app.send(parts, options))).toMatch(expected);
  });

  it('goes by the media type of a version whose predecessor took no data', async () => {
    // prettier-ignore
    @Controller()
    class Grown {
      @AgentSkill({ description }) plan() { return 'v1'; }
      @AgentSkill({ description, id: 'plan', version: 2 }) planV2(@DataPart() _trip: Trip) { return 'v2'; }
    }
    const grown = await startApp({ controllers: [Travel, Grown] });
    expect(await text(grown.send([{ data: rome, mediaType: vendor('plan', 2) }]))).toBe('v2');
    await grown.close();
  });

  it('lists what there is for an unknown skill or version', async () => {
    await expect(app.send('hi', { skillId: 'nope' })).rejects.toMatchObject({
      code: -32602,
      message: expect.stringContaining('trip, trips, stay'),
    });
    await expect(app.send([{ data: rome, mediaType: vendor('trip', 3) }])).rejects.toThrow(
      '"trip" has: 1, 2',
    );
  });

  it('keeps a task on the version that it started with', async () => {
    const { id } = await app.send([{ data: rome }], { skillId: 'trip', metadata: { skillVersion: '2' } });
    expect(await text(app.send([{ data: people }], { taskId: id }))).toMatch(/^trip2 /);
  });

  it.each([[{ city: 'Rome', a: 1, b: 2 }], [{ city: 'Rome' }]])(
    'asks which skill rather than guess for %j',
    async (data) => {
      const task = await app.send([{ data }]);
      expect(statusText(task)).toContain(`- small-talk: ${description}`);
      expect(task.status.message!.parts[1]!.data).toMatchObject({
        properties: { skillId: { enum: expect.arrayContaining(['stay']) } },
      });
    },
  );

  it.each([['weather'], ['The Weather one, please.'], [[{ data: { skillId: 'weather' } }]]])(
    'takes %j as the choice, and the first message as the input',
    async (answer) => {
      const { id } = await app.send([{ data: { city: 'Rome' } }]);
      expect(statusText(await app.send('trip or stay', { taskId: id }))).toContain('names none of these');
      expect(await text(app.send(answer, { taskId: id }))).toBe('weather {"city":"Rome"}');
    },
  );

  it('takes data that picks a skill as its input too', async () => {
    const { id } = await app.send('What can you do?');
    expect(await text(app.send(JSON.stringify(rome), { taskId: id }))).toBe(ROME);
  });

  it("runs the chosen skill's guards, which give the task its owner", async () => {
    const { id } = await app.send('Nice day');
    await expect(app.send('small-talk', { taskId: id })).rejects.toMatchObject({ status: 403 });
    expect(await text(app.send('small-talk', { taskId: id, headers: { 'x-user': 'ann' } }))).toBe(
      'talk ann "Nice day"',
    );
    await expect(app.get(id, { 'x-user': 'bob' })).rejects.toMatchObject({ code: -32001 });
  });

  it("asks the router after the rules and before the default, and validates the router's data", async () => {
    const asked: string[][] = [];
    @Injectable()
    class Router {
      async route(message: any, skills: any[]) {
        asked.push(skills.map(({ id }) => id));
        const [, days, city] = /(\S+) days in (\w+)/.exec(partsToText(message.parts)) ?? [];
        return city ? { skillId: 'trip', data: { city, days: Number(days) || days! } } : undefined;
      }
    }
    @Controller()
    class Fallback {
      @AgentSkill({ description, default: true }) help() {
        return 'help';
      }
    }
    const routed = await startApp({ controllers: [Travel, Fallback], agent: { router: Router } });

    expect(await text(routed.send([{ data: rome }]))).toBe(ROME);
    expect(asked).toEqual([]);
    expect(await text(routed.send('2 days in Rome'))).toBe(ROME);
    expect(statusText(await routed.send('many days in Rome'))).toContain('/days');
    expect(await text(routed.send('Hello'))).toBe('help');
    expect(asked[0]).toEqual(['trip', 'trips', 'stay', 'weather', 'scan', 'small-talk', 'help']);
    await routed.close();
  });
});
