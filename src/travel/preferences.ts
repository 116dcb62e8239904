import { INTERESTS, LEVELS, type Interest, type Level } from './catalog.js';

export interface Preferences {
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
const LENGTH = new RegExp(`\\b(${COUNT}|(?:a )?couple of)[ -]?(?:full |whole )?(day|night|week)s?\\b`);
const NAMED_LENGTHS = Object.entries({
  'long weekend': 3,
  weekend: 2,
  fortnight: 14,
  'a week': 7,
  'a day': 1,
});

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
  // "In two weeks" says when, not how long.
  const lasting = text.replace(/\bin \w+ weeks?\b/g, '').replace(/\bdays"?: ?(\d+)/, '$1 days');
  const [, count, unit] = LENGTH.exec(lasting) ?? [];
  if (!count) return NAMED_LENGTHS.find(([words]) => new RegExp(`\\b${words}\\b`).test(lasting))?.[1];
  const number = count.includes('couple')
    ? 2
    : count.split(/[ -]/).reduce((sum, word) => sum + valueOf(word), 0);
  return Math.ceil(unit === 'week' ? 7 * number : number);
}

function valueOf(word: string): number {
  if (TENS.includes(word)) return 20 + 10 * TENS.indexOf(word);
  return NUMBERS.includes(word) ? NUMBERS.indexOf(word) : Number(word);
}
