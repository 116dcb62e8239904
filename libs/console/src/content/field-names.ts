import { createContext } from 'react';

/** How a field's name is shown. A developer wants it as it is sent, and an approver in words. */
export const FieldNames = createContext((name: string): string => name);

/** `leadId` and `lead_id` as "Lead id". Anything but such a name may be data, and stays as it is. */
export function nameInWords(name: string): string {
  if (!/^[a-z]+([A-Z_][a-z]+)*$/.test(name)) return name;
  const words = name.replace(/_|(?=[A-Z])/g, ' ').toLowerCase();
  return words.charAt(0).toUpperCase() + words.slice(1);
}
