import { Logger } from '@nestjs/common';
import addFormats from 'ajv-formats';
import { Ajv2020 } from 'ajv/dist/2020.js';
import { instanceToPlain, plainToInstance } from 'class-transformer';
import { validate } from 'class-validator';
import fc from 'fast-check';
import { contractFor } from '../../libs/a2a/src/contracts/contract-for.js';
import { fromJsonSchema } from '../../libs/a2a/src/contracts/schema.js';
import type { JsonObject, JsonValue } from '../../libs/a2a/src/wire/json.js';
import { CODED, mutationsOf, PLAIN, STRICTER } from '../support/contract-dtos.js';

// Each stray key that is generated would be warned of.
Logger.overrideLogger(false);

const RUNS = { seed: Number(process.env.SEED ?? 20301), numRuns: Number(process.env.RUNS ?? 200) };

/** Values on which class-validator, `Date` and JSON Schema are known to differ. */
const AWKWARD = [
  'Pro',
  '❤️❤️❤️',
  '2030-01-31',
  '2030-02-30T09:00:00Z',
  '2030-01-31T09:00:00',
  '2030-01-31t09:00:00.123456+07:00',
];

function ajvFor(schema: JsonObject): (value: unknown) => boolean {
  const ajv = new Ajv2020({ allowUnionTypes: true, strictTypes: false });
  addFormats(ajv);
  return ajv.compile(schema);
}

const copy = <T>(value: T): T => JSON.parse(JSON.stringify(value)) as T;

/** Runs a law that says whether each value was accepted, and makes sure that it saw plenty of both. */
async function expectLaw(
  values: fc.Arbitrary<JsonValue>,
  law: (value: JsonValue) => Promise<boolean>,
): Promise<void> {
  let accepted = 0;
  await fc.assert(
    fc.asyncProperty(values, async (value) => {
      if (await law(value)) accepted++;
    }),
    RUNS,
  );
  expect(accepted / RUNS.numRuns).toBeGreaterThan(0.15);
  expect(accepted / RUNS.numRuns).toBeLessThan(0.9);
}

describe.each([...PLAIN, STRICTER])('$name', ({ dto, valid }) => {
  it('is accepted exactly when Ajv accepts it under the published schema', async () => {
    const contract = contractFor(dto);
    const ajv = ajvFor(contract.inputSchema);
    await expectLaw(mutationsOf(valid, AWKWARD), async (value) => {
      const verdict = await contract.parse(value);
      expect(verdict).toMatchObject({ ok: ajv(value) });
      return verdict.ok;
    });
  });

  it('agrees with Ajv as an item of a list', async () => {
    const contract = contractFor([dto]);
    const ajv = ajvFor(contract.inputSchema);
    await expectLaw(mutationsOf([valid]), async (value) => {
      const verdict = await contract.parse(value);
      expect(verdict).toMatchObject({ ok: ajv(value) });
      return verdict.ok;
    });
  });
});

describe.each([...PLAIN, STRICTER, CODED])('$name', ({ dto, valid }) => {
  it('is never refused by its stored schema when the contract accepts it, and is left unchanged', async () => {
    const contract = contractFor(dto);
    const stored = contractFor(fromJsonSchema(copy(contract.inputSchema)));
    await expectLaw(mutationsOf(valid, AWKWARD), async (value) => {
      const before = copy(value);
      const { ok } = await contract.parse(value);
      const verdict = await stored.parse(value);
      expect({ ok, verdict }).not.toMatchObject({ ok: true, verdict: { ok: false } });
      expect(value).toEqual(before);
      return verdict.ok;
    });
  });
});

describe.each([...PLAIN, STRICTER])('$name', ({ dto, valid }) => {
  it('is written only in a form that the output schema accepts, whatever the handler returns', async () => {
    const contract = contractFor(dto);
    const ajv = ajvFor(contract.outputSchema);
    await expectLaw(mutationsOf(valid, AWKWARD), async (value) => {
      const parsed = await contract.parse(value);
      const results = [
        await contract.serialize(value),
        await contract.serialize(value, true),
        ...(parsed.ok ? [await contract.serialize(parsed.value)] : []),
      ];
      expect(results.filter((result) => result.ok && !ajv(result.value))).toEqual([]);
      expect(results[2]?.ok ?? false).toBe(parsed.ok);
      return parsed.ok;
    });
  });
});

describe.each([...PLAIN, CODED])('$name', ({ dto, valid }) => {
  /** class-transformer makes a Date of anything. That a contract does not is tested against Ajv. */
  const hasOddDate = (value: unknown): boolean =>
    typeof value === 'object' &&
    value !== null &&
    Object.entries(value).some(([key, each]) =>
      key === 'seen'
        ? each !== null && !/^\d{4}-.*Z$/.test(typeof each === 'string' ? each : '')
        : hasOddDate(each),
    );

  async function byTheLibraries(value: JsonValue): Promise<object | undefined> {
    try {
      const instance = plainToInstance(dto, copy(value));
      return (await validate(instance, { whitelist: true })).length === 0 ? instance : undefined;
    } catch {
      // class-transformer throws on a null among the items of a union.
      return undefined;
    }
  }

  it('gets the verdict and the values that class-validator and class-transformer give', async () => {
    const contract = contractFor(dto);
    await expectLaw(
      mutationsOf(valid).filter((value) => !hasOddDate(value)),
      async (value) => {
        const instance = await byTheLibraries(value);
        const verdict = await contract.parse(value);
        expect(verdict).toMatchObject({ ok: instance !== undefined });
        if (!verdict.ok) return false;
        expect(verdict.value).toStrictEqual(instance);
        const written = { ok: true, value: copy(instanceToPlain(instance)) };
        expect(await contract.serialize(instance)).toEqual(written);
        expect(await contract.serialize({ ...instance })).toEqual(written);
        expect(await contract.serialize(instanceToPlain(instance), true)).toEqual(written);
        return true;
      },
    );
  });
});
