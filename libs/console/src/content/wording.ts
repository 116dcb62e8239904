import { createContext } from 'react';
import { problemInWords, type Problem } from '../../../a2a/src/wire/problem.js';

interface Terms {
  problem(problem: Problem): string;
  name(field: string): string;
  flag(value: boolean): string;
}

/** How data is put. A developer wants it as it is sent. */
export const Wording = createContext<Terms>({
  problem: problemInWords,
  name: (field) => field,
  flag: String,
});

/** For an approver: `leadId` and `lead_id` as "Lead id". Any other name may be data, and stays as it is. */
export const PLAIN_WORDS: Terms = {
  problem({ pointer, message }) {
    const names = pointer
      .split('/')
      .slice(1)
      .map((key) => (/^\d+$/.test(key) ? `item ${Number(key) + 1}` : PLAIN_WORDS.name(key)));
    return pointer ? `${names.join(', ')}: ${message}` : message;
  },
  name(field) {
    if (!/^[a-z]+([A-Z_][a-z]+)*$/.test(field)) return field;
    const words = field.replace(/_|(?=[A-Z])/g, ' ').toLowerCase();
    return words.charAt(0).toUpperCase() + words.slice(1);
  },
  flag: (value) => (value ? 'Yes' : 'No'),
};
