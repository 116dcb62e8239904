import type { ProtocolVersion } from './types.js';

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

/** JSON-RPC's code for a server's own errors; A2A reserves those from -32001 on. */
const REFUSED = -32000;

/** `grpc` is the name of a `google.rpc.Code`, and `reason` is for `google.rpc.ErrorInfo`. */
function codes<Status extends string>(jsonRpc: number, http: number, grpc: Status, reason: string) {
  return { jsonRpc, http, grpc, reason };
}

/** Spec 5.4 and 9.5, then the refusals for which the spec gives only a transport status. */
export const ERROR_CODES = {
  ParseError: codes(-32700, 400, 'INVALID_ARGUMENT', 'JSON_PARSE'),
  InvalidRequest: codes(-32600, 400, 'INVALID_ARGUMENT', 'INVALID_REQUEST'),
  MethodNotFound: codes(-32601, 404, 'NOT_FOUND', 'METHOD_NOT_FOUND'),
  InvalidParams: codes(-32602, 400, 'INVALID_ARGUMENT', 'INVALID_PARAMS'),
  Internal: codes(-32603, 500, 'INTERNAL', 'INTERNAL_ERROR'),
  TaskNotFound: codes(-32001, 404, 'NOT_FOUND', 'TASK_NOT_FOUND'),
  TaskNotCancelable: codes(-32002, 400, 'FAILED_PRECONDITION', 'TASK_NOT_CANCELABLE'),
  PushNotificationNotSupported: codes(-32003, 400, 'FAILED_PRECONDITION', 'PUSH_NOTIFICATION_NOT_SUPPORTED'),
  UnsupportedOperation: codes(-32004, 400, 'FAILED_PRECONDITION', 'UNSUPPORTED_OPERATION'),
  ContentTypeNotSupported: codes(-32005, 400, 'INVALID_ARGUMENT', 'CONTENT_TYPE_NOT_SUPPORTED'),
  ExtendedAgentCardNotConfigured: codes(
    -32007,
    400,
    'FAILED_PRECONDITION',
    'EXTENDED_AGENT_CARD_NOT_CONFIGURED',
  ),
  ExtensionSupportRequired: codes(-32008, 400, 'FAILED_PRECONDITION', 'EXTENSION_SUPPORT_REQUIRED'),
  VersionNotSupported: codes(-32009, 400, 'FAILED_PRECONDITION', 'VERSION_NOT_SUPPORTED'),
  Unauthenticated: codes(REFUSED, 401, 'UNAUTHENTICATED', 'UNAUTHENTICATED'),
  PermissionDenied: codes(REFUSED, 403, 'PERMISSION_DENIED', 'PERMISSION_DENIED'),
  TooLarge: codes(REFUSED, 413, 'RESOURCE_EXHAUSTED', 'TOO_LARGE'),
  TooManyRequests: codes(REFUSED, 429, 'RESOURCE_EXHAUSTED', 'TOO_MANY_REQUESTS'),
  Unavailable: codes(REFUSED, 503, 'UNAVAILABLE', 'UNAVAILABLE'),
};

export type ErrorKind = keyof typeof ERROR_CODES;

export type ErrorDetail =
  | { '@type': 'type.googleapis.com/google.rpc.ErrorInfo'; reason: string; domain: string }
  | { '@type': 'type.googleapis.com/google.rpc.BadRequest'; fieldViolations: FieldViolation[] };

export function errorDetails({ kind, violations }: A2aError): ErrorDetail[] {
  const { reason } = ERROR_CODES[kind];
  const info: ErrorDetail = {
    '@type': 'type.googleapis.com/google.rpc.ErrorInfo',
    reason,
    domain: 'a2a-protocol.org',
  };
  if (violations.length === 0) return [info];
  return [info, { '@type': 'type.googleapis.com/google.rpc.BadRequest', fieldViolations: violations }];
}

/** The `error` member of a JSON-RPC response. */
export function jsonRpcError(error: A2aError): object {
  return { code: ERROR_CODES[error.kind].jsonRpc, message: error.message, data: errorDetails(error) };
}

/** JSON-RPC answers 200, except where gateways, retry logic and monitoring need to see a status. */
export function jsonRpcStatus({ kind }: A2aError): number {
  const { jsonRpc, http } = ERROR_CODES[kind];
  return jsonRpc === REFUSED || kind === 'Internal' ? http : 200;
}

/** The body of an HTTP+JSON error. 0.3 uses JSON-RPC's error object there too. */
export function restError(error: A2aError, version: ProtocolVersion): object {
  if (version === '0.3') return jsonRpcError(error);
  const { http, grpc } = ERROR_CODES[error.kind];
  return { error: { code: http, status: grpc, message: error.message, details: errorDetails(error) } };
}
