import { createContext } from 'react';

interface Terms {
  name(field: string): string;
  flag(value: boolean): string;
}

/** How data is put. A developer wants it as it is sent. */
export const Wording = createContext<Terms>({ name: (field) => field, flag: String });

/** For an approver: `leadId` and `lead_id` as "Lead id". Any other name may be data, and stays as it is. */
export const PLAIN_WORDS: Terms = {
  name(field) {
    if (!/^[a-z]+([A-Z_][a-z]+)*$/.test(field)) return field;
    const words = field.replace(/_|(?=[A-Z])/g, ' ').toLowerCase();
    return words.charAt(0).toUpperCase() + words.slice(1);
  },
  flag: (value) => (value ? 'Yes' : 'No'),
};
