import type { HttpException, ValidationError } from '@nestjs/common';
import type { Report } from '../../contracts/index.js';

type Path = (string | number)[];

/** Reports what class-validator found in the value at `path`. */
export function reportErrors(errors: ValidationError[], path: Path, report: Report): void {
  for (const error of errors) {
    const { property, constraints = {}, children = [] } = error;
    const within = property === undefined ? path : [...path, property];
    // A pipe can be set to dismiss its messages, and has refused all the same.
    const said = Object.values(constraints).filter(Boolean).join('; ');
    const message = said || children.length > 0 ? said : 'is not valid';
    // A pipe can be set to leave values out of its errors.
    const isMissing = property !== undefined && Object.hasOwn(error, 'value') && error.value === undefined;
    if (message) report.add(isMissing ? `is required (${message})` : message, within);
    reportErrors(children, within, report);
  }
}

/** Reports the issues of a Zod schema, where the exception's response lists them as that of nestjs-zod does. Tells whether it did. */
export function reportIssues(exception: HttpException, path: Path, report: Report): boolean {
  const { errors, issues = errors } = Object(exception.getResponse()) as Record<string, unknown>;
  const listed = Array.isArray(issues) ? issues.filter(isIssue) : [];
  for (const issue of listed) report.add(issue.message, [...path, ...issue.path]);
  return listed.length > 0;
}

/** What else an exception's response says, as JSON. A pipe of the app's own may list the fields only there. */
export function detailsOf(exception: HttpException): string {
  const response = exception.getResponse();
  const details = Object.entries(typeof response === 'object' ? response : {}).filter(
    ([, value]) => typeof value === 'object' && value !== null,
  );
  const other = details.filter(([name, value]) => name !== 'message' || !Array.isArray(value));
  return other.length > 0 ? `: ${other.map(([, value]) => JSON.stringify(value)).join(' ')}` : '';
}

function isIssue(value: unknown): value is { path: Path; message: string } {
  const { path, message } = Object(value) as Record<string, unknown>;
  return Array.isArray(path) && typeof message === 'string';
}
