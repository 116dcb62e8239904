import { unreadable } from './file-text.js';

/** Each field's headings, with its own name first. If a file has several of them, the earliest here counts. */
const HEADINGS = {
  leadId: 'lead id, lead number, id',
  company: 'company, company name, account name, account, organization, organisation',
  industry: 'industry, industry name, industry type',
  estimatedValue: 'estimated value, est value, estimated deal value, deal value, deal size, value, amount',
  email: 'email, contact email, email address, contact email address, work email, business email',
  phone:
    'phone, contact phone, phone number, contact number, work phone, business phone, ' +
    'telephone, telephone number, tel, tel number, mobile, mobile phone, mobile number, cell phone, whatsapp, whatsapp number',
  source: 'source, lead source, source of lead',
};
export type Field = keyof typeof HEADINGS;
export const FIELDS = Object.keys(HEADINGS) as Field[];
export const REQUIRED: Field[] = ['leadId', 'company', 'industry', 'estimatedValue'];

export function missingColumns(headings: string[]): Field[] {
  return REQUIRED.filter((field) => candidates(field, headings).length === 0);
}

/** The columns of each field that the file has. A row may fill any one of several for an email or a phone. */
export function findColumns(headings: string[]): Map<Field, number[]> {
  const columns = new Map<Field, number[]>();
  for (const field of FIELDS) {
    const found = candidates(field, headings);
    const [first, second] = found;
    if (!first) continue;
    // Either of two phones will do, but a choice between `Value` and `Amount` would be a guess.
    if (second && (first.rank === 0 ? second.rank === 0 : REQUIRED.includes(field))) {
      throw unreadable(
        `has two columns for ${field}, "${first.heading}" and "${second.heading}". Remove one`,
      );
    }
    columns.set(
      field,
      (REQUIRED.includes(field) ? [first] : found).map(({ index }) => index),
    );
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

/** `Lead ID` and `lead_id` are one heading, as are `Tel No.` and `Tel #`, and `Value` and `Value (Rp)`. `Value ($)` is another. */
function keyOf(heading: string): string {
  return heading
    .toLowerCase()
    .replace(/[\s_](no|nr|num)\.?\s*$|#\s*$/, 'number')
    .replace(/[^\p{L}\p{Sc}\d]/gu, '')
    .replace(/(rp|idr)$/, '');
}
