import { CITIES, findCity } from './catalog.js';
import { isPreference } from './preferences.js';

/** A place that is unknown or unclear keeps the caller's own words, so that it is asked about. */
export interface Places {
  from?: string;
  to?: string;
  /** A place with no word to say which end of the trip it is. */
  loose?: string;
}

const NAMES = CITIES.flatMap(({ name, aliases }) => [...aliases, name]).join('|');
const TOKEN = new RegExp(`\\b(?:new )?(?:${NAMES})(?!\\p{L})|[\\p{L}\\d]+(?:['-]\\p{L}+)?|[,.;!?]`, 'giu');
const ARROW = new RegExp(`→|->|(?<=${NAMES}) ?[-–] ?(?=${NAMES})`, 'gi');

// These are matched against the few words before a name.
const REFUSED = /\b(not|except|(instead of|rather than)( \w+ing)?)( to| from| in)?$/;
const ORIGIN = /\b(from|origin( is)?|leav(e|ing)|depart(ing)?|out of|(back|home|return\w*) to)$/;
const AT_HOME = /\b(based|live|living|start|starting|am|i'm|we're|are) (in|at)$/;
const DESTINATION = /\b(to|in|into|visit|visiting|see|explore|about|destination( is)?|make it)$/;
const BEFORE_PLACE =
  /\b(from|visit\w*|(what|how) about|make it|(go|going|fly\w*|travel|trip|me|us|change( it)?|days?|nights?|week\w*) (to|in))$/;

const NAMESAKE = /^(texas|tx|georgia|ga|ontario|ohio|kentucky|tennessee)$/i;
const NO_PLACE = new Set(
  `i i'm i'd an a the my our me us we it this that there here home and or but to from in on at for with of
  some more less next now just only please thanks hi hello yes no ok great instead total detail longer shorter
  be do go going get see visit make give plan take fly flying leaving departing travel trip what how
  json markdown pdf csv excel file data export download cost price usd english spring summer autumn fall winter
  january february march april may june july august september october november december
  today tomorrow monday tuesday wednesday thursday friday saturday sunday`.split(/\s+/),
);

/** Reads where a trip starts and where it goes. */
export function readPlaces(text: string): Places {
  const words =
    text
      .replace(ARROW, ' to ')
      .replace(/\b(and )?then( to)?\b(?= \p{L})/giu, 'and')
      .replaceAll('’', "'")
      .replace(/\s+/g, ' ')
      .match(TOKEN) ?? [];
  const named: Record<keyof Places, Set<string>> = { from: new Set(), to: new Set(), loose: new Set() };
  // What only a capital letter marks as a place counts only where nothing else does.
  const hinted: Places = {};
  let last: { index: number; end: keyof Places } | undefined;

  for (const [index, word] of words.entries()) {
    const before = words
      .slice(Math.max(index - 4, 0), index)
      .join(' ')
      .toLowerCase();
    const [next = '', second = ''] = words.slice(index + 1, index + 3);
    const city = findCity(word);
    if (REFUSED.test(before) || !(city || mayBePlace(word))) continue;

    // The word that ties this one to the place before it: "Rome to Paris", "Rome or Paris".
    const link = last?.index === index - 2 ? words[index - 1]?.toLowerCase() : undefined;
    let end = endOf(before, next, second);
    if (last && (link === 'and' || link === 'or')) end = last.end;

    const isListed =
      (link === 'to' && last?.end === 'from') || (/^(and|or)$/.test(link ?? '') && isName(word));
    if (city || isListed || BEFORE_PLACE.test(before) || next === 'instead' || words.length === 1) {
      named[end].add(fullName(word, next, second));
      last = { index, end };
    } else if (isName(word) && (end !== 'loose' || /^(trip|weekend|itinerary)$/.test(next))) {
      hinted[end] ??= fullName(word, next, second);
    }
  }

  const all = (end: keyof Places): string | undefined => [...named[end]].join(' or ') || undefined;
  const loose = all('loose');
  return {
    from: all('from') ?? hinted.from,
    to: all('to') ?? (loose ? undefined : hinted.to),
    loose: loose ?? hinted.loose,
  };
}

function endOf(before: string, next: string, second: string): keyof Places {
  if (ORIGIN.test(before) || AT_HOME.test(before)) return 'from';
  if (DESTINATION.test(before)) return /\babout$/.test(before) && next === 'to' ? 'from' : 'to';
  return next.toLowerCase() === 'to' && (findCity(second) || mayBePlace(second)) ? 'from' : 'loose';
}

function fullName(word: string, next: string, second: string): string {
  const city = findCity(word);
  if (!city) return isName(next) ? `${word} ${next}` : word;
  const region = next === ',' ? second : next;
  const isElsewhere = NAMESAKE.test(region) || (isName(region) && !city.regions.includes(region));
  return isElsewhere ? `${city.name}, ${region}` : city.name;
}

function mayBePlace(word: string): boolean {
  return /^\p{L}/u.test(word) && !findCity(word) && !NO_PLACE.has(word.toLowerCase()) && !isPreference(word);
}

function isName(word: string): boolean {
  return /^\p{Lu}\p{Ll}/u.test(word) && mayBePlace(word);
}
