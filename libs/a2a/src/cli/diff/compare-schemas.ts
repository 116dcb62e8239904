import { isDeepStrictEqual } from 'node:util';
import { ADVISORY } from '../../contracts/json-schema/index.js';
import type { JsonObject, JsonValue } from '../../wire/json.js';
import type { Side } from '../../wire/published-skills.js';
import { mapOf, type SchemaDocument } from '../schema-document.js';
import {
  areTaggedApart,
  branchesOf,
  kindOf,
  rulesInWords,
  sameSchema,
  TooComplex,
  type Branch,
  type Kind,
} from './branches.js';
import { constraintGaps, gap, inWords, maxSize, within, type Gap } from './constraints.js';

// Decides whether one schema's values all fit another. Each is expanded into branches, one for each choice of its
// unions, and every branch of the sender has to fit some branch of the receiver, keyword by keyword. The npm package
// json-schema-diff does not serve: it ignores `enum`, `pattern` and `format`, and throws for 2020-12 and for recursion.

const MAX_STEPS = 50_000;

const KIND_WORDS: Record<Kind, string> = {
  null: 'null',
  boolean: 'a boolean',
  integer: 'an integer',
  fraction: 'a number',
  string: 'a string',
  array: 'an array',
  object: 'an object',
};

/**
 * Where a value that fits `sender` may not fit `receiver`. No gap means that every such value fits, given one
 * assumption: where the sender's schema lists properties and is silent about others, it sends no others.
 */
export function compareSchemas(sender: SchemaDocument, receiver: SchemaDocument, side: Side): Gap[] {
  try {
    return new Comparison(sender, receiver, side).gaps([sender.root], [receiver.root]);
  } catch (error) {
    // A SyntaxError is a pattern that compiles only without the `u` flag.
    if (!(error instanceof TooComplex || error instanceof SyntaxError)) throw error;
    return [gap('a schema that cannot be compared', 'a schema that cannot be compared', false)];
  }
}

class Comparison {
  private steps = 0;
  /** The pairs being compared. Meeting one again, deeper in a recursive value, can show nothing new. */
  private readonly open: JsonObject[][] = [];

  constructor(
    private readonly sender: SchemaDocument,
    private readonly receiver: SchemaDocument,
    private readonly side: Side,
  ) {}

  gaps(sent: JsonValue[], expected: JsonValue[], isAlwaysSent = false): Gap[] {
    if (++this.steps > MAX_STEPS) throw new TooComplex();
    if (sameSchema(this.sender, { allOf: sent }, this.receiver, { allOf: expected })) return [];
    const options = branchesOf(this.receiver, expected);
    const branches = branchesOf(this.sender, sent);
    return [
      ...branches.flatMap((branch) =>
        branch.kinds().flatMap((kind) => this.kindGaps(branch, kind, branches, options)),
      ),
      ...wordedGaps(branches, options),
      ...(this.side === 'input'
        ? [...(isAlwaysSent ? [] : defaultGaps(branches, options)), ...leniencyGaps(branches, options)]
        : []),
    ];
  }

  private kindGaps(branch: Branch, kind: Kind, branches: Branch[], options: Branch[]): Gap[] {
    const candidates = options.filter((option) => option.kinds().includes(kind));
    const values = valuesOf(branch, kind);
    if (values?.length === 0) return [];
    if (candidates.length === 0) return [gap(kindsInWords(branches), kindsInWords(options))];
    if (values) {
      const refused = values.filter((value) => !candidates.some((option) => option.accepts(value)));
      const listed = refused.slice(0, 5).map((value) => JSON.stringify(value));
      const more = refused.length > listed.length ? ` and ${refused.length - listed.length} more` : '';
      return refused.length > 0 ? [gap(`${listed.join(', ')}${more} allowed`, 'not allowed')] : [];
    }
    const alike = candidates.filter((option) => kind !== 'object' || !areTaggedApart(branch, option));
    const outcomes = (alike.length > 0 ? alike : candidates).map((option) =>
      this.pairGaps(branch, option, kind),
    );
    const closest = outcomes.reduce((best, gaps) => (gaps.length < best.length ? gaps : best));
    // Several options may together cover what none covers alone.
    const shared = alike.filter((option) => !option.literals()).length > 1;
    return shared ? closest.map((found) => ({ ...found, certain: false })) : closest;
  }

  private pairGaps(sender: Branch, receiver: Branch, kind: Kind): Gap[] {
    const literals = receiver.literals();
    if (literals) return [gap(`${KIND_WORDS[kind]} of any value`, `one of ${JSON.stringify(literals)}`)];
    const gaps = constraintGaps(sender, receiver, kind);
    if (kind !== 'object' && kind !== 'array') return gaps;
    const pair = [...sender.parts, MARKERS[kind], ...receiver.parts];
    if (
      this.open.some((other) => other.length === pair.length && other.every((part, at) => part === pair[at]))
    ) {
      return [];
    }
    this.open.push(pair);
    gaps.push(...(kind === 'array' ? this.itemGaps(sender, receiver) : this.propertyGaps(sender, receiver)));
    this.open.pop();
    return gaps;
  }

  private itemGaps(sender: Branch, receiver: Branch): Gap[] {
    const rest = Math.max(sender.tupleLength(), receiver.tupleLength());
    return Array.from({ length: Math.min(rest + 1, maxSize(sender, 'Items')) }, (_, index) =>
      within(index === rest ? '*' : index, this.gaps(sender.item(index), receiver.item(index))),
    ).flat();
  }

  private propertyGaps(sender: Branch, receiver: Branch): Gap[] {
    const [sent, expected] = [sender.declared(), receiver.declared()];
    const open = !isClosed(sender);
    const gaps = [...new Set([...sent, ...expected])].flatMap((name) => {
      const presence = this.presenceGap(sender, receiver, name);
      if (presence) return within(name, [presence]);
      return sent.has(name) || open
        ? within(
            name,
            this.gaps(sender.property(name), receiver.property(name), sender.required().includes(name)),
          )
        : [];
    });
    const names = receiver.all('propertyNames');
    if (names.length > 0) {
      const own: JsonValue = open ? { type: 'string' } : { enum: [...sent] };
      const refused = this.gaps([own, ...sender.all('propertyNames')], names);
      gaps.push(
        ...refused.map((found) => gap(`names: ${found.sent}`, `names: ${found.expected}`, found.certain)),
      );
    }
    if (
      open &&
      this.side === 'input' &&
      isClosed(receiver) &&
      !receiver.all('additionalProperties').includes(false)
    )
      gaps.push(...within('*', [gap('any field', 'no such field')]));
    else if (open) {
      for (const other of otherProperties(sender)) {
        gaps.push(...within('*', this.gaps(other, receiver.all('additionalProperties'))));
      }
    }
    return gaps;
  }

  /** A field that the new schema lacks is a break even where validation passes: it goes unread, or never comes. */
  private presenceGap(sender: Branch, receiver: Branch, name: string): Gap | undefined {
    const [before, after] = this.side === 'input' ? [sender, receiver] : [receiver, sender];
    const isLost = before.declared().has(name) && !after.declared().has(name);
    const isDemanded = receiver.required().includes(name) && !sender.required().includes(name);
    return isLost || isDemanded
      ? gap(presenceInWords(sender, name), presenceInWords(receiver, name))
      : undefined;
  }
}

const MARKERS = { object: {}, array: {} };

function presenceInWords(branch: Branch, name: string): string {
  if (branch.required().includes(name)) return 'required';
  return branch.declared().has(name) ? 'optional' : 'no such field';
}

function isClosed(branch: Branch): boolean {
  if (branch.all('patternProperties').length > 0) return false;
  const others = [...branch.all('additionalProperties'), ...branch.all('unevaluatedProperties')];
  if (branch.all('additionalProperties').includes(false)) return true;
  return others.every((schema) => schema === false) && branch.all('properties').length > 0;
}

/** What an undeclared property may be: one list of schemas for each case. */
function otherProperties(branch: Branch): JsonValue[][] {
  const patterned = branch.all('patternProperties').flatMap((map) => [...mapOf(map).values()]);
  return [branch.all('additionalProperties'), ...patterned.map((schema) => [schema])];
}

/** Every value of this kind, where there are few enough to try each. */
function valuesOf(branch: Branch, kind: Kind): JsonValue[] | undefined {
  const literals = branch.literals();
  if (literals) return literals.filter((value) => kindOf(value) === kind);
  if (kind !== 'null' && kind !== 'boolean') return undefined;
  return (kind === 'null' ? [null] : [true, false]).filter((value) => branch.accepts(value));
}

function kindsInWords(branches: Branch[]): string {
  const kinds = new Set(branches.flatMap((branch) => branch.kinds()));
  if (kinds.size === Object.keys(KIND_WORDS).length) return 'any value';
  if (kinds.has('fraction')) kinds.delete('integer');
  return [...kinds].map((kind) => KIND_WORDS[kind]).join(' or ') || 'not allowed';
}

/** A caller that leaves the field out still passes validation, but may get something else. */
function defaultGaps(sent: Branch[], expected: Branch[]): Gap[] {
  const [before = [], after = []] = [sent, expected].map((branches) =>
    branches.flatMap((branch) => branch.all('default')).slice(0, 1),
  );
  if (isDeepStrictEqual(before, after)) return [];
  return [gap(inWords('default', before), inWords('default', after), false)];
}

/** A rule that is published only in words is safe where the sender has the very same. */
function wordedGaps(sent: Branch[], expected: Branch[]): Gap[] {
  const [own = [], demanded = []] = [sent, expected].map((branches) => [
    ...new Set(branches.flatMap((branch) => branch.all('description')).flatMap(rulesInWords)),
  ]);
  const isKept = sent.length === 0 || demanded.every((rule) => own.includes(rule));
  return isKept ? [] : [gap(inWords('rule', own), inWords('rule', demanded), false)];
}

/** A `@Transform` or a `@ValidateIf` let in more than the schema shows, and callers may rely on that. */
function leniencyGaps(sent: Branch[], expected: Branch[]): Gap[] {
  const [was, is] = [sent, expected].map((branches) =>
    branches.some((branch) => branch.all('$comment').includes(ADVISORY)),
  );
  return was && !is ? [gap('other values may pass', 'only what the schema shows', false)] : [];
}
