import { unreadable } from './file-text.js';

/** Each field's headings, with its own name first. If a file has several of them, the earliest here counts. */
const HEADINGS = {
  leadId: 'lead id, lead number, lead no, id',
  company: 'company, company name, account name, account, organization, organisation',
  industry: 'industry, industry name, industry type',
  estimatedValue: 'estimated value, est value, estimated deal value, deal value, deal size, value, amount',
  email: 'email, contact email, email address, contact email address, work email, business email',
  phone:
    'phone, contact phone, phone number, phone no, contact number, work phone, business phone, ' +
    'telephone, telephone number, tel, mobile, mobile phone, mobile number, cell phone, whatsapp',
  source: 'source, lead source',
};
export type Field = keyof typeof HEADINGS;
export const FIELDS = Object.keys(HEADINGS) as Field[];
const REQUIRED: Field[] = ['leadId', 'company', 'industry', 'estimatedValue'];

export function missingColumns(headings: string[]): Field[] {
  return REQUIRED.filter((field) => candidates(field, headings).length === 0);
}

/** The column of each field that the file has. */
export function findColumns(headings: string[]): Map<Field, number> {
  const columns = new Map<Field, number>();
  for (const field of FIELDS) {
    const [first, second] = candidates(field, headings);
    if (!first) continue;
    // Either of two phones will do, but a choice between `Value` and `Amount` would be a guess.
    if (second && (first.rank === 0 ? second.rank === 0 : REQUIRED.includes(field))) {
      throw unreadable(
        `has two columns for ${field}, "${first.heading}" and "${second.heading}". Remove one`,
      );
    }
    columns.set(field, first.index);
  }
  return columns;
}

function candidates(field: Field, headings: string[]): { heading: string; index: number; rank: number }[] {
  const keys = HEADINGS[field].split(',').map(keyOf);
  return headings
    .map((heading, index) => ({ heading, index, rank: keys.indexOf(keyOf(heading)) }))
    .filter(({ rank }) => rank >= 0)
    .sort((a, b) => a.rank - b.rank);
}

/** `Lead ID` and `lead_id` are one heading, as are `Value` and `Value (Rp)`. `Value ($)` is another. */
function keyOf(heading: string): string {
  return heading
    .toLowerCase()
    .replace(/[^\p{L}\p{Sc}\d]/gu, '')
    .replace(/(rp|idr)$/, '');
}
