/** The spec's errors, JSON-RPC's own, and the refusals that every binding reports with a transport status. */
export type ErrorKind =
  | 'ParseError'
  | 'InvalidRequest'
  | 'MethodNotFound'
  | 'InvalidParams'
  | 'Internal'
  | 'TaskNotFound'
  | 'TaskNotCancelable'
  | 'PushNotificationNotSupported'
  | 'UnsupportedOperation'
  | 'ContentTypeNotSupported'
  | 'ExtendedAgentCardNotConfigured'
  | 'ExtensionSupportRequired'
  | 'VersionNotSupported'
  | 'Unauthenticated' // 401
  | 'PermissionDenied' // 403
  | 'TooLarge' // 413
  | 'TooManyRequests' // 429
  | 'Unavailable'; // 503

/** One entry of a `google.rpc.BadRequest` detail. */
export interface FieldViolation {
  field: string;
  description: string;
}

/** An error whose message is meant for the caller. Each binding writes it in its own form. */
export class A2aError extends Error {
  override readonly name = 'A2aError';
  readonly violations: FieldViolation[];

  constructor(
    readonly kind: ErrorKind,
    message: string,
    options: { violations?: FieldViolation[]; cause?: unknown } = {},
  ) {
    super(message, { cause: options.cause });
    this.violations = options.violations ?? [];
  }
}

export function invalidParam(field: string, description: string): A2aError {
  return new A2aError('InvalidParams', `${field} ${description}`, { violations: [{ field, description }] });
}

/** A caller's text, shortened and escaped, for an error message or a log line. */
export function quote(text: string): string {
  return JSON.stringify(text.length > 100 ? `${text.slice(0, 100)}…` : text);
}
