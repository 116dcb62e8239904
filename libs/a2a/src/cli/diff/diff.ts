import { quote } from '../../wire/errors.js';
import { parseContractMediaType } from '../../wire/extensions/media-type-schemas.js';
import { SIDES, type PublishedSchema, type PublishedSkill, type Side } from '../../wire/published-skills.js';
import type { PublishedAgent } from '../read-card.js';
import { SchemaDocument } from '../schema-document.js';
import { compareSchemas } from './compare-schemas.js';

export interface Finding {
  verdict: 'break' | 'unknown' | 'added';
  /** `score-lead v1 input /email` */
  where: string;
  what: string;
}

/** What changed between two cards, for a caller written against the first. */
export function diff(before: PublishedAgent, after: PublishedAgent): Finding[] {
  const findings = before.skills.flatMap((old): Finding[] => {
    const now = after.skills.find(({ id }) => id === old.id);
    if (now) return [...versionFindings(old, now), ...modeFindings(old, now), ...fileFindings(old, now)];
    return old.versions.map(({ version = 1 }) => broken(`${old.id} v${version}`, 'the skill was removed'));
  });
  for (const { id, versions } of after.skills) {
    const known = before.skills.find((old) => old.id === id)?.versions.map(({ version = 1 }) => version);
    for (const { version = 1 } of versions) {
      if (known?.includes(version)) continue;
      findings.push({
        verdict: 'added',
        where: `${id} v${version}`,
        what: known ? 'a new version' : 'a new skill',
      });
    }
  }
  return [...new Map(findings.map((found) => [JSON.stringify(found), found])).values()];
}

function versionFindings(old: PublishedSkill, now: PublishedSkill): Finding[] {
  const findings = old.versions.flatMap((was): Finding[] => {
    const where = `${old.id} v${was.version ?? 1}`;
    const is = now.versions.find(({ version = 1 }) => version === (was.version ?? 1));
    if (is) return SIDES.flatMap((side) => sideFindings(`${where} ${side}`, side, was[side], is[side]));
    if (was.input ?? was.output) return [broken(where, 'the version was removed')];
    return [unknown(where, 'it has no schema, so the card does not show whether it is still served')];
  });
  const [{ version: wasLowest }, { version: isLowest }] = [old.versions[0], now.versions[0]];
  if (wasLowest !== undefined && isLowest !== undefined && isLowest < wasLowest) {
    findings.push(broken(`${old.id} v${wasLowest}`, `callers that name no version now get v${isLowest}`));
  }
  return findings;
}

function sideFindings(where: string, side: Side, was?: PublishedSchema, is?: PublishedSchema): Finding[] {
  if (!was)
    return is && side === 'input' ? [unknown(where, 'it took no data, and may now require some')] : [];
  if (!is) return [broken(where, 'the schema was removed')];
  if (was.link && !was.link.digest && was.link.url === is.link?.url) {
    return [unknown(where, `both cards only refer to ${was.link.url}, so the old schema is not known`)];
  }
  const old = new SchemaDocument(was.schema, `the old ${quote(where)}`);
  const now = new SchemaDocument(is.schema, `the new ${quote(where)}`);
  const gaps = side === 'input' ? compareSchemas(old, now, side) : compareSchemas(now, old, side);
  const findings = gaps.map(({ pointer, sent, expected, certain }) => {
    const [before, after] = side === 'input' ? [sent, expected] : [expected, sent];
    const what = before === after ? `${before} changed` : `before: ${before}; now: ${after}`;
    return (certain ? broken : unknown)(`${where} ${pointer || '(root)'}`, what);
  });
  if (was.mediaType && was.mediaType !== is.mediaType) {
    findings.push(broken(where, `its media type is no longer ${was.mediaType}`));
  }
  return findings;
}

/** A card lists the modes of all of a skill's versions together. */
function modeFindings(old: PublishedSkill, now: PublishedSkill): Finding[] {
  return SIDES.flatMap((side) =>
    old[`${side}Modes`]
      .filter((mode) => !parseContractMediaType(mode))
      .filter(
        (mode) => ![mode, mode.replace(/\/.*/, '/*'), '*/*'].some((m) => now[`${side}Modes`].includes(m)),
      )
      .map((mode) =>
        broken(`${old.id} ${side}`, `${mode} is no longer ${side === 'input' ? 'accepted' : 'given'}`),
      ),
  );
}

/** A card says which files a skill takes, but not whether it needs one. */
function fileFindings(old: PublishedSkill, now: PublishedSkill): Finding[] {
  const fileModes = ({ inputModes }: PublishedSkill): string[] =>
    inputModes.filter(
      (mode) => !/^(text\/plain|application\/json)$/.test(mode) && !parseContractMediaType(mode),
    );
  const added = fileModes(old).length === 0 ? fileModes(now) : [];
  if (added.length === 0) return [];
  return [unknown(`${old.id} input`, `it took no files, and may now require ${added.join(' or ')}`)];
}

function broken(where: string, what: string): Finding {
  return { verdict: 'break', where, what };
}

function unknown(where: string, what: string): Finding {
  return { verdict: 'unknown', where, what };
}
