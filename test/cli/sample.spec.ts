import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { Controller, type INestApplication } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Type } from 'class-transformer';
import {
  IsByteLength,
  IsDecimal,
  IsEmail,
  IsIBAN,
  IsIn,
  IsOptional,
  IsString,
  IsUppercase,
  Matches,
  ValidateIf,
  ValidateNested,
} from 'class-validator';
import { AgentSkill, DataPart, Emits, JsonSchema } from 'nest-a2a';
import { AppModule } from '../../src/app.module.js';
import { ConsoleSkills, TokenGuard } from '../fixtures/console-agent.js';
import { startApp } from '../support/app.js';
import { buildCli, compileErrors, type Cli } from '../support/cli.js';

let cli: Cli;
let sample: INestApplication;
let sales: string;

beforeAll(async () => {
  cli = await buildCli();
  process.env.DATA_DIR = cli.directory;
  sample = await NestFactory.create(AppModule, new FastifyAdapter(), { logger: false, abortOnError: false });
  await sample.listen(0, '127.0.0.1');
  sales = `${await sample.getUrl()}/a2a/sales-agent`;
});

afterAll(async () => {
  await sample?.close();
  await cli.remove();
});

describe('nest-a2a on a running agent', () => {
  it("generates code from the sample's card that compiles and calls the sample", async () => {
    expect(await cli.run('generate', sales, '--out', 'sales.ts')).toMatchObject({ code: 0, stderr: '' });
    const caller = join(cli.directory, 'caller.ts');
    await writeFile(
      caller,
      `import { connectAgent } from 'nest-a2a/client';
      import { importLeads, scoreLead } from './sales.js';

      export async function scores(url: string): Promise<(number | undefined)[]> {
        const agent = connectAgent({ url });
        const lead = { leadId: 'L-1', company: 'Maju', industry: 'logistics', estimatedValue: 1e9 };
        const bytes = Buffer.from(Object.keys(lead) + '\\n' + Object.values(lead));
        const one = await agent.call(scoreLead, { ...lead, contact: { email: 'a@maju.example' } });
        const report = await agent.call(importLeads, { files: [{ name: 'l.csv', mediaType: 'text/csv', bytes }] });
        // @ts-expect-error
        await agent.call(scoreLead, { ...lead, estimatedValue: 'much' }).catch(() => {});
        return [one.score, report.scores[0]?.score];
      }`,
    );
    expect(compileErrors(caller, join(cli.directory, 'sales.ts'))).toEqual([]);
    expect(await (await import(caller)).scores(sales)).toEqual([82, 70]);
  });

  it('reads the same contracts from the 0.3 card, and from its schema URLs alone', async () => {
    const card: any = await (await fetch(`${sales}/.well-known/agent-card.json`)).json();
    await writeFile(join(cli.directory, 'old.json'), JSON.stringify(card));
    await writeFile(join(cli.directory, 'refs.json'), JSON.stringify({ skills: card.skills }));
    for (const file of ['old.json', 'refs.json']) {
      expect(await cli.run('diff', file, sales)).toEqual({
        code: 0,
        stdout: expect.stringMatching(/^Nothing breaks in what the cards show.*custom validators/),
        stderr: '',
      });
    }
    expect((await cli.run('generate', 'refs.json')).stdout).toContain('interface ScoreLeadInput');
  });

  it('judges a change to a nested DTO by the side that it is on', async () => {
    class Person {
      @IsString() email!: string;
      @IsIn(['a', 'b']) tier!: string;
    }
    class RenamedPerson {
      @IsEmail() email!: string;
      @IsIn(['a', 'b', 'c']) tier!: string;
      @IsOptional() @IsString() phone?: string;
    }
    const agentWith = (nested: new () => object): ReturnType<typeof startApp> => {
      class Account {
        @IsOptional() @ValidateNested() @Type(() => nested) owner?: object;
      }
      @Controller()
      class Accounts {
        @AgentSkill({ description: 'Saves an account.' })
        @Emits('data', Account)
        save(@DataPart() account: Account): Account {
          return account;
        }
      }
      return startApp({ controllers: [Accounts] });
    };
    const [old, next] = [await agentWith(Person), await agentWith(RenamedPerson)];
    const { code, stdout } = await cli.run('diff', old.url, next.url);
    await Promise.all([old.close(), next.close()]);
    expect([code, ...stdout.replace(/ +/g, ' ').split('\n').slice(0, -2)]).toEqual([
      1,
      'BREAK save v1 input /owner/email before: no format; now: format "email"',
      'BREAK save v1 output /owner/tier before: not allowed; now: "c" allowed',
    ]);
  });

  it('cannot tell where a rule that has no keyword comes to the input, or leaves the output', async () => {
    class Before {
      @IsString() iban!: string;
      @IsOptional() @IsString({ each: true }) codes?: string[];
      @IsByteLength(1, 9) name!: string;
      @Matches(/^a/i) prefix!: string;
      @IsDecimal() price!: string;
      @ValidateIf((payment) => payment.iban !== '') @IsOptional() @IsString() bic?: string;
      @JsonSchema({ description: 'Who must pay.' }) @IsString() payer!: string;
    }
    class After {
      @IsIBAN() iban!: string;
      @IsOptional() @IsUppercase({ each: true }) codes?: string[];
      @IsByteLength(1, 5) name!: string;
      @Matches(/^b/i) prefix!: string;
      @IsString() price!: string;
      @IsOptional() @IsString() bic?: string;
      @JsonSchema({ description: 'The one who must pay.' }) @IsString() payer!: string;
    }
    const agentWith = (dto: new () => object): ReturnType<typeof startApp> => {
      @Controller()
      class Payments {
        @AgentSkill({ description: 'Pays.' })
        @Emits('data', dto)
        pay(@DataPart(dto) payment: object): object {
          return payment;
        }
      }
      return startApp({ controllers: [Payments] });
    };
    const [old, next] = [await agentWith(Before), await agentWith(After)];
    const { code, stdout } = await cli.run('diff', old.url, next.url);
    await Promise.all([old.close(), next.close()]);
    expect(stdout).toContain('/iban  before: no rule; now: rule "Must be an IBAN."');
    expect([code, ...stdout.match(/(?<=^CANNOT TELL +pay v1 )\w+ \S+/gm)!]).toEqual([
      3,
      ...['/iban', '/codes/*', '/name', '/prefix', '/bic'].map((field) => `input ${field}`),
      ...['/name', '/prefix', '/price'].map((field) => `output ${field}`),
    ]);
  });

  it('reads the extended card with credentials', async () => {
    const card = { securitySchemes: { token: { httpAuthSecurityScheme: { scheme: 'bearer' } } } };
    const { url, close } = await startApp({
      controllers: [ConsoleSkills],
      agent: { guards: [TokenGuard], card },
    });
    const refused = await cli.run('generate', url, '--extended');
    const allowed = await cli.run('generate', url, '--extended', '-H', "Authorization: Bearer it's-$me");
    await close();
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringMatching(/HTTP 401.*--header/) });
    expect(allowed.stdout).toContain('export const whoami');
  });
});
