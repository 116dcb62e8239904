import { randomUUID } from 'node:crypto';
import type { Part } from 'nest-a2a';
import { message, rpc } from '../load.js';

/** Just within the default `limits.requestBytes`. */
const BYTES = 16 * 1024 * 1024 - 2048;
const HERE = '<here>';

/** As many of these as fit, between commas. */
function most(item: (index: number) => string, atMost = Infinity): string {
  const items: string[] = [];
  for (let length = 0; length < BYTES - 64 && items.length < atMost;) {
    items.push(item(items.length));
    length += (items.at(-1)?.length ?? 0) + 1;
  }
  return items.join();
}

function sending(skillId: string, part: Part, json: string, more?: object): Buffer {
  const [before = '', after = ''] = rpc('SendMessage', message(skillId, part, more)).split(`"${HERE}"`);
  return Buffer.from(before + json + after);
}

const asData = (json: string): Buffer => sending('score-lead', { data: HERE }, json);

/** Just within the default `limits.keys`. */
const KEYS = 99_000;
const entry = (n: number): string => `"k${n.toString(36)}":0`;

/** One object with 1.6 million keys, which is refused. */
export const tooManyKeys = (): Buffer => asData(`{${most(entry)}}`);

/** The requests within the default limits that are known to cost the most. */
export const HOSTILE_INPUTS: Record<string, () => Buffer> = {
  'the widest records': () => asData(`{"contact":[${most(() => `{${most(entry, 1000)}}`, 2000)}]}`),
  'a million objects, of the most shapes': () =>
    asData(`{"contact":[${most((n) => `{${entry(n % KEYS)}}`, 1_000_000)}]}`),
  'eight million numbers': () => asData(`{"company":[${most(() => '0')}]}`),
  'JSON as text': () => sending('score-lead', { text: HERE }, `"{\\"company\\":[${most(() => '0')}]}"`),
  'an inline file': () =>
    sending('relay', { raw: HERE }, `"${Buffer.alloc(BYTES * 0.75, 'a2a').toString('base64')}"`),
  'a data: URL of escapes': () => sending('relay', { url: HERE }, `"data:,${'%41'.repeat(BYTES / 3)}"`),
  'references to tasks': () =>
    sending('wait', { text: '0' }, `[${most(() => `"${randomUUID()}"`)}]`, { referenceTaskIds: HERE }),
};
