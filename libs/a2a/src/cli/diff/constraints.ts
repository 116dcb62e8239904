import { listOf, pointerStep, type JsonObject, type JsonValue } from '../../wire/json.js';
import { areDisjoint, branchesOf, sameSchema, type Branch, type Kind } from './branches.js';

/** One way in which a value that fits the sender's schema may not fit the receiver's. */
export interface Gap {
  /** A JSON Pointer into the value, in which `*` is any item or any other property. */
  pointer: string;
  /** What the sender's schema says there: `a number`, `optional`. */
  sent: string;
  /** What the receiver's says. */
  expected: string;
  /** False where the schemas differ in a way that cannot be judged. */
  certain: boolean;
}

export function gap(sent: string, expected: string, certain = true): Gap {
  return { pointer: '', sent, expected, certain };
}

/** The gaps of a property or an item, as seen from the value that holds it. */
export function within(key: string | number, gaps: Gap[]): Gap[] {
  return gaps.map((found) => ({ ...found, pointer: pointerStep(key) + found.pointer }));
}

/** The gaps in the keywords that apply to a value itself, as opposed to its properties and items. */
export function constraintGaps(sender: Branch, receiver: Branch, kind: Kind): Gap[] {
  return [...judgedGaps(sender, receiver, kind), ...unjudgedGaps(sender, receiver, kind)];
}

function judgedGaps(sender: Branch, receiver: Branch, kind: Kind): Gap[] {
  switch (kind) {
    case 'integer':
    case 'fraction':
      return [...rangeGaps(sender, receiver, kind), ...multipleGaps(sender, receiver, kind)];
    case 'string':
      return [...sizeGaps(sender, receiver, 'Length'), ...textGaps(sender, receiver)];
    case 'array':
      return [...sizeGaps(sender, receiver, 'Items'), ...uniqueGaps(sender, receiver)];
    default:
      return sizeGaps(sender, receiver, 'Properties');
  }
}

interface Bound {
  /** Negated for an upper bound, so that greater is always tighter. */
  limit: number;
  exclusive: boolean;
  words: string;
}

function boundOf(branch: Branch, end: 'minimum' | 'maximum', kind: Kind): Bound {
  const [sign, exclusiveKeyword] = end === 'minimum' ? [1, 'exclusiveMinimum'] : [-1, 'exclusiveMaximum'];
  return (
    [end, exclusiveKeyword]
      .flatMap((keyword) =>
        branch.numbers(keyword).map((value): Bound => {
          const bound = { limit: sign * value, exclusive: keyword !== end, words: `${keyword} ${value}` };
          if (kind !== 'integer') return { ...bound, exclusive: bound.exclusive || Number.isInteger(value) };
          const limit = bound.exclusive ? Math.floor(bound.limit) + 1 : Math.ceil(bound.limit);
          return { ...bound, limit, exclusive: false };
        }),
      )
      // No contract takes a number beyond the safe integers, and only Zod's schemas say so.
      .reduce((a, b) => (isTighter(b, a) ? b : a), {
        limit: Number.MIN_SAFE_INTEGER,
        exclusive: false,
        words: `no ${end}`,
      })
  );
}

function isTighter(a: Bound, b: Bound): boolean {
  return a.limit > b.limit || (a.limit === b.limit && a.exclusive && !b.exclusive);
}

function rangeGaps(sender: Branch, receiver: Branch, kind: Kind): Gap[] {
  return (['minimum', 'maximum'] as const).flatMap((end) => {
    const [sent, expected] = [boundOf(sender, end, kind), boundOf(receiver, end, kind)];
    return isTighter(expected, sent) ? [gap(sent.words, expected.words)] : [];
  });
}

function multipleGaps(sender: Branch, receiver: Branch, kind: Kind): Gap[] {
  const steps = [...sender.numbers('multipleOf'), ...(kind === 'integer' ? [1] : [])];
  return receiver
    .numbers('multipleOf')
    .filter((divisor) => !steps.some((step) => Number.isInteger(step / divisor)))
    .map((divisor) => gap(inWords('multipleOf', sender.all('multipleOf')), `multipleOf ${divisor}`));
}

/** The most characters, items or properties that the branch allows. */
export function maxSize(branch: Branch, unit: 'Length' | 'Items' | 'Properties'): number {
  const closed = unit === 'Items' && branch.item(branch.tupleLength()).includes(false);
  return Math.min(closed ? branch.tupleLength() : Infinity, ...branch.numbers(`max${unit}`));
}

function sizeGaps(sender: Branch, receiver: Branch, unit: 'Length' | 'Items' | 'Properties'): Gap[] {
  const [min, max] = [`min${unit}`, `max${unit}`];
  const least = Math.max(unit === 'Properties' ? new Set(sender.required()).size : 0, ...sender.numbers(min));
  const broken = [
    ...(receiver.numbers(min).some((limit) => limit > least) ? [min] : []),
    ...(receiver.numbers(max).some((limit) => limit < maxSize(sender, unit)) ? [max] : []),
  ];
  return broken.map((keyword) =>
    gap(inWords(keyword, sender.all(keyword)), inWords(keyword, receiver.all(keyword))),
  );
}

function uniqueGaps(sender: Branch, receiver: Branch): Gap[] {
  const isUnique = (branch: Branch): boolean => branch.all('uniqueItems').includes(true);
  const repeats = !isUnique(sender) && maxSize(sender, 'Items') > 1;
  return repeats && isUnique(receiver) ? [gap('no uniqueItems', 'uniqueItems')] : [];
}

const TEXT_RULES = ['pattern', 'format', 'contentEncoding', 'contentMediaType'];

/** A rule on text that had none is a break. Whether one rule implies another is not decided. */
function textGaps(sender: Branch, receiver: Branch): Gap[] {
  const free = TEXT_RULES.every((keyword) => sender.all(keyword).length === 0);
  return TEXT_RULES.flatMap((keyword) =>
    receiver
      .all(keyword)
      .filter((rule) => !sender.all(keyword).includes(rule))
      .map((rule) => gap(inWords(keyword, sender.all(keyword)), inWords(keyword, [rule]), free)),
  );
}

/** Keywords that are not reasoned about, each with the keywords that its meaning depends on and the kind it limits. */
const UNJUDGED: { keyword: string; with?: string[] | 'all'; kind?: Kind }[] = [
  { keyword: 'not' },
  { keyword: 'oneOf' },
  { keyword: 'if', with: ['then', 'else'] },
  { keyword: '$dynamicRef' },
  { keyword: '$recursiveRef' },
  { keyword: 'contains', with: ['minContains', 'maxContains'], kind: 'array' },
  { keyword: 'unevaluatedItems', with: 'all', kind: 'array' },
  { keyword: 'unevaluatedProperties', with: 'all', kind: 'object' },
  { keyword: 'patternProperties', kind: 'object' },
  { keyword: 'dependentRequired', kind: 'object' },
  { keyword: 'dependentSchemas', kind: 'object' },
  { keyword: 'dependencies', kind: 'object' },
];

/** Such a keyword of the receiver is safe only when the sender has the very same. */
function unjudgedGaps(sender: Branch, receiver: Branch, kind: Kind): Gap[] {
  return UNJUDGED.filter((rule) => (rule.kind ?? kind) === kind).flatMap(({ keyword, with: others = [] }) => {
    const excerpt = (part: JsonObject): JsonObject =>
      others === 'all'
        ? part
        : Object.fromEntries(Object.entries(part).filter(([key]) => key === keyword || others.includes(key)));
    const has = (part: JsonObject): boolean => part[keyword] !== undefined;
    const sent = sender.parts.filter(has).map(excerpt);
    const unmatched = receiver.parts
      .filter((part) => has(part) && !(keyword === 'oneOf' && isExclusive(receiver, part.oneOf)))
      .some(
        (part) => !sent.some((own) => sameSchema(sender.document, own, receiver.document, excerpt(part))),
      );
    if (!unmatched) return [];
    const [one, other] = sent.length > 0 ? ['one', 'another'] : ['no', 'a'];
    return [gap(`${one} "${keyword}" rule`, `${other} "${keyword}" rule`, false)];
  });
}

/** A `oneOf` whose options exclude each other means the same as `anyOf`. */
function isExclusive({ document }: Branch, oneOf: JsonValue | undefined): boolean {
  const options = listOf(oneOf).map((option) => branchesOf(document, [option]));
  return options.every((option, index) =>
    option.every((a) => options.slice(index + 1).every((others) => others.every((b) => areDisjoint(a, b)))),
  );
}

export function inWords(keyword: string, values: JsonValue[]): string {
  if (values.length === 0) return `no ${keyword}`;
  return `${keyword} ${values.map((value) => JSON.stringify(value)).join(' and ')}`;
}
