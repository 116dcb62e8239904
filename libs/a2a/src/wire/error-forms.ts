import type { A2aError, ErrorKind, FieldViolation } from './errors.js';
import type { ProtocolVersion } from './types.js';

/** A `google.rpc.Code`, by name. */
export type GrpcStatus =
  | 'INVALID_ARGUMENT'
  | 'NOT_FOUND'
  | 'PERMISSION_DENIED'
  | 'RESOURCE_EXHAUSTED'
  | 'FAILED_PRECONDITION'
  | 'UNIMPLEMENTED'
  | 'INTERNAL'
  | 'UNAVAILABLE'
  | 'UNAUTHENTICATED';

export interface ErrorCodes {
  jsonRpc: number;
  http: number;
  grpc: GrpcStatus;
  /** For `google.rpc.ErrorInfo`. */
  reason: string;
}

export const ERROR_DOMAIN = 'a2a-protocol.org';

/** JSON-RPC's code for a server's own errors; A2A reserves those from -32001 on. */
const REFUSED = -32000;

function codes(jsonRpc: number, http: number, grpc: GrpcStatus, reason: string): ErrorCodes {
  return { jsonRpc, http, grpc, reason };
}

/** Spec 5.4 and 9.5, then the refusals for which the spec gives only a transport status. */
export const ERROR_CODES: Record<ErrorKind, ErrorCodes> = {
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

export type ErrorDetail =
  | { '@type': 'type.googleapis.com/google.rpc.ErrorInfo'; reason: string; domain: string }
  | { '@type': 'type.googleapis.com/google.rpc.BadRequest'; fieldViolations: FieldViolation[] };

export function errorDetails({ kind, violations }: A2aError): ErrorDetail[] {
  const { reason } = ERROR_CODES[kind];
  const info: ErrorDetail = {
    '@type': 'type.googleapis.com/google.rpc.ErrorInfo',
    reason,
    domain: ERROR_DOMAIN,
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
