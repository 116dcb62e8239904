import { createContext, use, type ReactNode } from 'react';
import type { Problem } from '../../../a2a/src/wire/problem.js';
import { Wording } from '../content/wording.js';

/** What the agent found wrong with the data that this form last sent. */
export const Problems = createContext<readonly Problem[]>([]);
/** Whether one of them is about the enclosing field. */
export const Invalid = createContext(false);

export function ProblemList({ problems }: { problems: readonly Problem[] }): ReactNode {
  if (problems.length === 0) return null;
  return (
    <ul role="alert" className="notice error">
      {problems.map((problem, index) => (
        <li key={index}>{use(Wording).problem(problem)}</li>
      ))}
    </ul>
  );
}

/** Throws, and moves the focus there, if a field has no value to send: half a date, no number, or no choice. */
export function assertReadable(form: HTMLFormElement | null): void {
  const inputs = [...(form?.querySelectorAll<HTMLInputElement>('input, select, textarea') ?? [])];
  const unread = inputs.find(({ validity }) => validity.customError || validity.badInput);
  if (!unread) return;
  unread.focus();
  const label = unread.closest('.field')?.querySelector('label')?.textContent ?? 'A field';
  throw new Error(`Nothing was sent. ${label}: ${unread.validationMessage}`);
}
