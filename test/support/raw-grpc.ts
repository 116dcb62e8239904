import { A2AService } from '@a2a-js/sdk/server/grpc';
import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { Client, credentials, Metadata, type ChannelOptions, type StatusObject } from '@grpc/grpc-js';

export interface GrpcReply extends StatusObject {
  headers: Record<string, unknown>;
  bytes: Buffer | undefined;
}

const asBytes = (bytes: Buffer): Buffer => bytes;

/** A plain gRPC client for the address on the agent's card. */
export async function grpcClient(agentUrl: string, options?: ChannelOptions): Promise<Client> {
  const card: any = await (await fetch(`${agentUrl}/.well-known/agent-card.json`)).json();
  const { url } = card.supportedInterfaces.find(({ protocolBinding }: any) => protocolBinding === 'GRPC');
  return new Client(url, credentials.createInsecure(), options);
}

/** A unary call with any bytes at all. It resolves whatever the status. */
export function grpcCall(
  client: Client,
  method: keyof typeof A2AService,
  request: Uint8Array,
  sent: Record<string, string> = {},
): Promise<GrpcReply> {
  const metadata = new Metadata();
  for (const [name, value] of Object.entries(sent)) metadata.set(name, value);
  return new Promise((resolve) => {
    let headers = {};
    let bytes: Buffer | undefined;
    client
      .makeUnaryRequest(
        A2AService[method].path,
        asBytes,
        asBytes,
        Buffer.from(request),
        metadata,
        (_, value) => {
          bytes = value;
        },
      )
      .on('metadata', (received) => (headers = received.getMap()))
      .on('status', (status) => resolve({ ...status, headers, bytes }));
  });
}

/** A length-delimited protobuf field. */
export function field(number: number, ...content: (string | Uint8Array)[]): Uint8Array {
  const bytes = Buffer.concat(content.map((piece) => Buffer.from(piece)));
  return new BinaryWriter().tag(number, WireType.LengthDelimited).bytes(bytes).finish();
}

/** A `SendMessageRequest` from a user, whose message has these further fields. */
export function sendBytes(...fields: Uint8Array[]): Uint8Array {
  const role = new BinaryWriter().tag(4, WireType.Varint).int32(1).finish();
  return field(2, field(1, 'message-1'), role, ...fields);
}
