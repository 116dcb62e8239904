import { INTERESTS, LEVELS, type Interest, type Level } from './catalog.js';

export interface Preferences {
  /** 0 for a length that is mentioned but cannot be read, so that it is asked about. */
  days?: number;
  level?: Level;
  interests?: Interest[];
}

const NUMBERS = (
  'zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen ' +
  'fifteen sixteen seventeen eighteen nineteen'
).split(' ');
const TENS = 'twenty thirty forty fifty sixty seventy eighty ninety'.split(' ');
const COUNT = `\\d{1,6}(?:\\.\\d+)?|(?:(?:${TENS.join('|')})[ -])?(?:${[...NUMBERS, ...TENS].join('|')})`;
const DAYS_IN = { day: 1, night: 1, weekend: 2, 'long weekend': 3, week: 7, fortnight: 14, month: 30 };
const UNIT = Object.keys(DAYS_IN).join('|');
const LENGTH = new RegExp(
  `\\b(?:(${COUNT}|(?:a )?couple of|a)[ -]?(?:full |whole )?(${UNIT})s?|(long weekend|weekend|fortnight)|(day|week|month)(?=[ -](?:long|trip)))\\b`,
  'g',
);

const WEEKDAY = '(?:mon|tues|wednes|thurs|fri|satur|sun)day';
const MONTH = '(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*';
/** Words of time that are no length: when the trip is, how often, a price, or a length that is given up. */
const NO_LENGTH = new RegExp(
  [
    `\\b(?:in|instead of|rather than) (?:${COUNT}|a|a few|a couple of) (?:${UNIT}|year)s?\\b`,
    `\\b(?:next|this|last|per|each|every|at|by|good|some) (?:day|night|week|month|year)\\b`,
    `\\d{4}-\\d\\d-\\d\\d(?! ?(?:to|-|–))`,
    `(?:[$€£] ?\\d+|\\d ?(?:[$€£]|dollars|usd|euros?)) a (?:day|night)\\b`,
  ].join('|'),
  'g',
);
/** A length that takes arithmetic, a calendar or a choice. */
const UNCLEAR_LENGTH = new RegExp(
  [
    `\\b(?:half|longer|shorter|extend|until|till|a while|overnight|(?:for|all|whole) (?:the )?(?:summer|winter))\\b`,
    `\\b(?:add|another|extra|plus|minus) (?:${COUNT}|a)[ -](?:${UNIT})`,
    `\\b(?:${UNIT})s? (?:more|less|fewer)\\b`,
    `\\b(?:${COUNT}|${WEEKDAY})(?:st|nd|rd|th)? ?(?:[-–]| (?:to|or|and|through) ) ?(?:the |${MONTH} )?(?:\\d|${WEEKDAY})`,
    `\\b(?:${COUNT}) (?:to|or) (?:${COUNT})\\b`,
    `\\d(?:st|nd|rd|th)? ${MONTH} (?:to|-|–) \\d|\\d,\\d+ ?(?:${UNIT})`,
    `\\bmake (?:it|that) (?:${COUNT})\\W*$`,
  ].join('|'),
);
const TIME_WORD = new RegExp(`(?<![a-z])(?:${UNIT}|year|hour|wk|mo)s?\\b|\\d ?[dw]\\b`);

/** "Budget" alone is as likely to ask for the cost. */
export const BUDGET_AS_LEVEL =
  /\b(on a (\w+ )?budget|(low|tight|small|mid-?range|moderate|luxury)[ -]budget|budget[ -](trip|itinerary|plan|hotel|travel|friendly|weekend|level))\b|(?<=, )budget(?=,|\.|$)|(?<=\b(my|our) |^|\. )budget(?= is|:)/;

const WORDS: Record<Level | Interest, RegExp> = {
  luxury: /\b(luxur\w+|high[ -]end|(five|5)[ -]star|upscale|splurge)\b/,
  'mid-range': /\b(mid[ -]?range|moderate|comfortable)\b/,
  budget: new RegExp(
    `\\b(cheap\\w*|low[ -]cost|shoestring|affordable|hostels?)\\b|${BUDGET_AS_LEVEL.source}`,
  ),
  food: /\b(food\w*|eat|eating|restaurants?|cuisine|dining|wine)\b/,
  history: /\b(histor\w+|ancient|ruins|monuments?)\b/,
  art: /\b(arts?|museums?|galler\w+)\b/,
  nature: /\b(nature|parks?|gardens?|outdoors?|hiking)\b/,
  nightlife: /\b(nightlife|bars?|clubs?|music|jazz)\b/,
};

/** What the text says about the trip's length, price level and interests. What it does not say is absent. */
export function readPreferences(text: string): Preferences {
  const wanted = text.toLowerCase().replace(/\b(no|not|nothing|without|skip) (too |the )?[\w-]+/g, '');
  const days = readDays(wanted);
  const level = LEVELS.findLast((name) => WORDS[name].test(wanted));
  const interests = INTERESTS.filter((name) => WORDS[name].test(wanted));
  return {
    ...(days !== undefined && { days }),
    ...(level && { level }),
    ...(interests.length > 0 && { interests }),
  };
}

export function isPreference(word: string): boolean {
  const lower = word.toLowerCase();
  return (
    !Number.isNaN(valueOf(lower.split('-')[0] ?? '')) ||
    lower === 'budget' ||
    Object.keys(readPreferences(word)).length > 0
  );
}

function readDays(text: string): number | undefined {
  const lasting = text.replace(NO_LENGTH, '').replace(/\bdays"?: ?(\d+)/, '$1 days');
  const lengths = new Set<number>();
  const rest = lasting.replace(LENGTH, (_, count = 'a', unit?: string, named?: string, single?: string) => {
    lengths.add(
      Math.ceil(countOf(count as string) * DAYS_IN[(unit ?? named ?? single) as keyof typeof DAYS_IN]),
    );
    return '';
  });
  return lengths.size > 1 || UNCLEAR_LENGTH.test(lasting) || TIME_WORD.test(rest) ? 0 : [...lengths][0];
}

function countOf(words: string): number {
  if (words === 'a') return 1;
  return words.includes('couple') ? 2 : words.split(/[ -]/).reduce((sum, word) => sum + valueOf(word), 0);
}

function valueOf(word: string): number {
  if (TENS.includes(word)) return 20 + 10 * TENS.indexOf(word);
  return NUMBERS.includes(word) ? NUMBERS.indexOf(word) : Number(word);
}
