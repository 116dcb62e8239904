import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { Metadata, status, type StatusObject } from '@grpc/grpc-js';
import { ERROR_CODES, errorDetails, type A2aError, type ErrorDetail } from '../../wire/errors.js';

/** A status travels in headers, of which many clients take only 8 KiB. The message is sent twice, once escaped. */
const MAX_MESSAGE_BYTES = 800;
const MAX_VIOLATION_BYTES = 2500;

/** An error as gRPC has it, with a `google.rpc.Status` in its trailers (spec 10.6). */
export function statusOf(error: A2aError, metadata = new Metadata()): StatusObject {
  const code = status[ERROR_CODES[error.kind].grpc];
  const details = shorten(error.message);
  const writer = new BinaryWriter().tag(1, WireType.Varint).int32(code);
  writer.tag(2, WireType.LengthDelimited).string(details);
  for (const detail of errorDetails(error)) {
    writer.tag(3, WireType.LengthDelimited).bytes(message(detail['@type'], encodeDetail(detail)));
  }
  metadata.set('grpc-status-details-bin', Buffer.from(writer.finish()));
  return { code, details, metadata };
}

function encodeDetail(detail: ErrorDetail): Uint8Array {
  if ('reason' in detail) return message(detail.reason, detail.domain);
  const writer = new BinaryWriter();
  let size = 0;
  for (const { field, description } of detail.fieldViolations) {
    const violation = message(shorten(field), shorten(description));
    size += violation.length;
    if (size > MAX_VIOLATION_BYTES) break;
    writer.tag(1, WireType.LengthDelimited).bytes(violation);
  }
  return writer.finish();
}

/** A protobuf message whose fields, numbered from 1, are all strings or bytes. */
function message(...fields: (string | Uint8Array)[]): Uint8Array {
  const writer = new BinaryWriter();
  for (const [index, field] of fields.entries()) {
    writer.tag(index + 1, WireType.LengthDelimited).bytes(Buffer.from(field));
  }
  return writer.finish();
}

/** The trip through UTF-8 also replaces lone surrogates, on which grpc-js throws. */
function shorten(text: string): string {
  const bytes = Buffer.from(text);
  return bytes.toString('utf8', 0, MAX_MESSAGE_BYTES) + (bytes.length > MAX_MESSAGE_BYTES ? '…' : '');
}
