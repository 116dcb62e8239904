import type { ReactNode } from 'react';

/** The build puts this in place of the form library's Markdown renderer, so a schema's words stay text. */
export function Markdown({ children }: { children: ReactNode }): ReactNode {
  return children;
}
