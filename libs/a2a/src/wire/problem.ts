/** One thing wrong with a value. */
export interface Problem {
  /** Where, as a JSON Pointer into the value as it was sent: `/contact/email`, or `''` for the whole. */
  pointer: string;
  /** What is wrong there: `must be a number`. */
  message: string;
}

/** The problems on one line, for an error message. */
export function problemsInWords(problems: readonly Problem[]): string {
  return problems.map(problemInWords).join('; ');
}

export function problemInWords({ pointer, message }: Problem): string {
  return pointer ? `${pointer}: ${message}` : message;
}
