import { once } from 'node:events';
import { SendMessageRequest } from '@a2a-js/sdk';
import { A2AService } from '@a2a-js/sdk/server/grpc';
import { BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { compressionAlgorithms, status, type Client } from '@grpc/grpc-js';
import { Controller, Injectable, UseGuards, type CanActivate, type ExecutionContext } from '@nestjs/common';
import { JwtService } from '@nestjs/jwt';
import { AuthGuard, PassportStrategy } from '@nestjs/passport';
import { ThrottlerGuard, ThrottlerModule } from '@nestjs/throttler';
import { IsInt } from 'class-validator';
import fc from 'fast-check';
import {
  AgentSkill,
  content,
  CurrentTask,
  DataPart,
  InvalidInputException,
  TaskContext,
  type AgentBinding,
} from 'nest-a2a';
import { grpcBinding } from 'nest-a2a/grpc';
import { ExtractJwt, Strategy } from 'passport-jwt';
import { memory, SMALL_BYTES } from '../../libs/a2a/src/platform/back-pressure/index.js';
import { startApp, type TestApp } from '../support/app.js';
import { sendRequest, startOnAllBindings } from '../support/bindings.js';
import { field, grpcCall, grpcClient, sendBytes, type GrpcReply } from '../support/raw-grpc.js';
import { gate } from '../support/skill-app.js';

const SECRET = 'a secret for these tests only';
const EXTENSION = 'https://example.test/extensions/a/v1';

@Injectable()
class JwtStrategy extends PassportStrategy(Strategy) {
  constructor() {
    super({ jwtFromRequest: ExtractJwt.fromAuthHeaderAsBearerToken(), secretOrKey: SECRET });
  }

  validate(claims: object): object {
    return claims;
  }
}

@Injectable()
class Witness implements CanActivate {
  static request: any;

  canActivate(context: ExecutionContext): boolean {
    const http = context.switchToHttp();
    Witness.request = http.getRequest();
    http.getResponse().header('X-Seen', 'yes').setHeader('Connection', 'close').setHeader('X-Name', '予');
    return true;
  }
}

@Injectable()
class ToLoginPage implements CanActivate {
  canActivate(context: ExecutionContext): Promise<boolean> {
    context.switchToHttp().getResponse().redirect('/login');
    return new Promise(() => undefined);
  }
}

@Injectable()
class Throttle implements CanActivate {
  canActivate(context: ExecutionContext): Promise<boolean> {
    context.switchToHttp().getResponse().status(429).json({});
    return new Promise(() => undefined);
  }
}

class Amount {
  @IsInt() value!: number;
}

const refuseAtLength = {
  transform(): never {
    const message = `\ud800${'予'.repeat(500)}`;
    throw new InvalidInputException(Array.from({ length: 50 }, (_, n) => ({ pointer: `/${n}`, message })));
  },
};

@Controller()
class Skills {
  @AgentSkill({ description: 'Sends the parts back.', default: true })
  mirror(@CurrentTask() task: TaskContext) {
    return content({ parts: task.message.parts });
  }

  @AgentSkill({ description: 'Names the caller.' })
  @UseGuards(AuthGuard('jwt'))
  whoami(@CurrentTask() task: TaskContext) {
    return task.caller?.id;
  }

  @AgentSkill({ description: 'Is throttled.' })
  @UseGuards(ThrottlerGuard)
  rare() {}

  @AgentSkill({ description: 'Is watched.' })
  @UseGuards(Witness)
  watched() {}

  @AgentSkill({ description: 'Is behind a login page.' })
  @UseGuards(ToLoginPage)
  walled() {}

  @AgentSkill({ description: 'Has a guard that answers by itself.' })
  @UseGuards(Throttle)
  throttled() {}

  @AgentSkill({ description: 'Refuses at length.', onInvalidInput: 'reject' })
  wordy(@DataPart(Amount, refuseAtLength) _amount: Amount) {}
}

@Controller()
class Plain {
  @AgentSkill({ description: 'Does nothing.' })
  idle() {}
}

let agent: TestApp;
let client: Client;

beforeAll(async () => {
  agent = await startOnAllBindings({
    imports: [ThrottlerModule.forRoot([{ limit: 1, ttl: 600_000 }])],
    controllers: [Skills],
    providers: [JwtStrategy],
    options: { limits: { requestBytes: 100_000 } },
    agent: {
      card: {
        extensions: [{ uri: EXTENSION }],
        securitySchemes: { jwt: { httpAuthSecurityScheme: { scheme: 'Bearer' } } },
      },
    },
  });
  client = await grpcClient(agent.url);
});
afterAll(async () => {
  client.close();
  await agent.close();
});

function encode(...args: Parameters<typeof sendRequest>): Buffer {
  return A2AService.sendMessage.requestSerialize(SendMessageRequest.fromJSON(sendRequest(...args)));
}

function send(request: Uint8Array, headers?: Record<string, string>): Promise<GrpcReply> {
  return grpcCall(client, 'sendMessage', request, headers);
}

function resultOf({ bytes }: GrpcReply): unknown {
  const task: any = A2AService.sendMessage.responseDeserialize(bytes!).payload!.value;
  return task.artifacts[0].parts[0].content;
}

describe('a gRPC message', () => {
  it('carries null as data, in both directions', async () => {
    const nullValue = new BinaryWriter().tag(1, WireType.Varint).int32(0).finish();
    expect(resultOf(await send(sendBytes(field(5, field(4, nullValue)))))).toEqual({
      $case: 'data',
      value: null,
    });
  });

  it.each<[string, Uint8Array, RegExp]>([
    ['no protobuf', Buffer.from('{"json":true}'), /not a valid protobuf/],
    ['cut short', encode('mirror').subarray(0, 20), /not a valid protobuf/],
    ['empty', Buffer.alloc(0), /message is required/],
    ['a part with no content', sendBytes(field(5)), /message\.parts\[0\] has no content/],
    ['a number that JSON lacks', encode('mirror', [{ data: [NaN] }]), /NaN/],
    ['a value of no kind', sendBytes(field(5, field(4, field(6, field(1))))), /no kind/],
  ])('that is %s is an invalid argument', async (_, request, details) => {
    expect(await send(request)).toMatchObject({
      code: status.INVALID_ARGUMENT,
      details: expect.stringMatching(details),
    });
  });

  it('of very many empty objects is refused by limits.requestBytes', async () => {
    const data = Array.from({ length: 10_001 }, () => ({}));
    expect(await send(encode('mirror', [{ data }]))).toMatchObject({
      code: status.RESOURCE_EXHAUSTED,
      details: expect.stringContaining('10000 objects and lists that limits.requestBytes'),
    });
  });

  it('that is damaged anywhere is served or refused as invalid', async () => {
    const intact = encode('mirror', [{ data: { a: [1, 'b', { c: null }] } }, { raw: 'AAAA' }], {
      messageId: 'm',
    });
    const damage = fc.array(fc.tuple(fc.nat(intact.length - 1), fc.nat(255)), { minLength: 1, maxLength: 3 });
    await fc.assert(
      fc.asyncProperty(damage, async (changes) => {
        const request = Buffer.from(intact);
        for (const [at, byte] of changes) request[at] = byte;
        expect([status.OK, status.INVALID_ARGUMENT, status.NOT_FOUND]).toContain((await send(request)).code);
      }),
      { seed: 1, numRuns: 500 },
    );
  });

  it('is held to limits.requestBytes after decompression', async () => {
    const zipping = await grpcClient(agent.url, {
      'grpc.default_compression_algorithm': compressionAlgorithms.gzip,
    });
    const reply = await grpcCall(zipping, 'sendMessage', encode('mirror', [{ text: 'x'.repeat(200_000) }]));
    zipping.close();
    expect(reply).toMatchObject({
      code: status.RESOURCE_EXHAUSTED,
      details: expect.stringContaining('limits.requestBytes'),
    });
  });
});

describe('a gRPC error', () => {
  it('has its reason and the wrong fields as google.rpc details', async () => {
    const { code, details, metadata } = await send(encode('mirror', []));
    const info = field(2, field(1, 'INVALID_PARAMS'), field(2, 'a2a-protocol.org'));
    const violation = field(1, field(1, 'message.parts'), field(2, 'must hold at least one part'));
    const expected = Buffer.concat([
      Buffer.of(8, status.INVALID_ARGUMENT),
      field(2, details),
      field(3, field(1, 'type.googleapis.com/google.rpc.ErrorInfo'), info),
      field(3, field(1, 'type.googleapis.com/google.rpc.BadRequest'), field(2, violation)),
    ]);
    expect([code, metadata.get('grpc-status-details-bin')]).toEqual([status.INVALID_ARGUMENT, [expected]]);
  });

  it('fits in the 8 KiB of metadata that clients take, whatever its text', async () => {
    const { code, details, metadata } = await send(encode('wordy', [{ data: { value: 1 } }]));
    expect([code, details]).toEqual([status.INVALID_ARGUMENT, expect.stringContaining('予')]);
    expect(encodeURI(details).length + JSON.stringify(metadata.toHttp2Headers()).length).toBeLessThan(8000);
  });
});

describe('gRPC metadata', () => {
  it.each([
    ['1.0.1', status.OK],
    ['0.3', status.FAILED_PRECONDITION],
    ['2.0', status.FAILED_PRECONDITION],
  ])('with version %s gives status %d', async (version, code) => {
    expect(await send(encode('mirror'), { 'a2a-version': version })).toMatchObject({ code });
  });

  it('confirms the extensions in use', async () => {
    const { headers } = await send(encode('mirror'), { 'a2a-extensions': `${EXTENSION},urn:other` });
    expect(headers['a2a-extensions']).toBe(EXTENSION);
  });

  it("is a request's headers to a guard, and takes the headers that it sets where they are legal", async () => {
    const { code, headers } = await send(encode('watched'), { 'X-Tenant': 'a' });
    const { request } = Witness;
    expect(request).toMatchObject({
      method: 'POST',
      url: '/lf.a2a.v1.A2AService/SendMessage',
      ip: '127.0.0.1',
    });
    expect([request.get('X-Tenant'), request.body.message.parts]).toEqual(['a', [{ text: 'hello' }]]);
    expect([code, headers['x-seen'], headers['x-name']]).toEqual([status.OK, 'yes', undefined]);
  });
});

describe('guards over gRPC', () => {
  it('include Passport', async () => {
    const authorization = `Bearer ${new JwtService({ secret: SECRET }).sign({ sub: 'ayu' })}`;
    expect(resultOf(await send(encode('whoami'), { authorization }))).toEqual({
      $case: 'text',
      value: 'ayu',
    });
    const { code, metadata } = await send(encode('whoami'));
    expect([code, metadata.get('www-authenticate')]).toEqual([
      status.UNAUTHENTICATED,
      ['Bearer realm="test-agent"'],
    ]);
  });

  it('include the throttler', async () => {
    expect(await send(encode('rare'))).toMatchObject({
      code: status.OK,
      headers: { 'x-ratelimit-remaining': '0' },
    });
    const { code, metadata } = await send(encode('rare'));
    expect([code, metadata.get('retry-after')]).toEqual([
      status.RESOURCE_EXHAUSTED,
      [expect.stringMatching(/^\d+$/)],
    ]);
  });

  it('refuse a call that they would redirect', async () => {
    expect(await send(encode('walled'))).toMatchObject({ code: status.UNAUTHENTICATED });
  });

  it('refuse a call that they answer themselves, by their status', async () => {
    expect(await send(encode('throttled'))).toMatchObject({ code: status.RESOURCE_EXHAUSTED });
  });
});

describe('a gRPC binding', () => {
  /** A stream of many large events that its caller has opened, and does not read. */
  async function unreadStream() {
    const released = gate();
    const chunk = {
      taskId: 't',
      contextId: 'c',
      artifact: { artifactId: 'a', parts: [{ text: 'x'.repeat(1 << 18) }] },
    };
    const batches = { total: 2000, taken: 0 };
    const events = {
      [Symbol.asyncIterator]: () => events,
      next: async () => ({ done: ++batches.taken > batches.total, value: [{ artifactUpdate: chunk }] }),
      return: async () => (released.open(), { done: true }),
    };
    const binding = grpcBinding({ address: '127.0.0.1:0' });
    const counted: AgentBinding = {
      get address() {
        return binding.address;
      },
      start: (endpoint) =>
        binding.start({ ...endpoint, operations: { answer: async () => ({ events }) } as any }),
      close: () => binding.close(),
    };
    const app = await startApp({ controllers: [Plain], agent: { grpc: counted } });
    const reader = await grpcClient(app.url);
    const { path, requestSerialize, responseDeserialize } = A2AService.subscribeToTask;
    const stream = reader.makeServerStreamRequest(path, requestSerialize, responseDeserialize, {
      id: 't',
      tenant: '',
    });
    stream.on('error', () => undefined);
    await once(stream, 'readable');
    return { stream, batches, released, close: () => (reader.close(), app.close()) };
  }

  it('takes events only as its reader does, and lets go when the reader leaves', async () => {
    const { stream, batches, released, close } = await unreadStream();
    stream.cancel();
    await released;
    expect(batches.taken).toBeLessThan(batches.total / 10);
    await close();
  });

  it('ends the stream of a reader that has stalled, when its memory is needed', async () => {
    const { stream, released, close } = await unreadStream();
    // Leaves less room for small work than the stalled batch takes.
    const others = memory.reads.charge(SMALL_BYTES);
    others.resize(memory.reads.capacity / 2 - 1);
    await released;
    expect(memory.reads.hasRoom(SMALL_BYTES)).toBe(true);
    others.release();
    const [error] = await once(stream.resume(), 'error');
    expect(error.code).toBe(status.UNAVAILABLE);
    await close();
  }, 60_000);

  it('puts its public address on the card', async () => {
    const grpc = grpcBinding({ address: '127.0.0.1:0', publicAddress: 'grpc.example.test:443' });
    const app = await startApp({ controllers: [Plain], agent: { grpc } });
    const card: any = await (await fetch(`${app.url}/.well-known/agent-card.json`)).json();
    await app.close();
    expect(card.supportedInterfaces).toContainEqual({
      url: 'grpc.example.test:443',
      protocolBinding: 'GRPC',
      protocolVersion: '1.0',
    });
  });

  it('says how to write an address', () => {
    expect(() => grpcBinding({ address: 'http://localhost:50051' })).toThrow('host:port');
  });

  it('refuses a misspelt option, which would leave the port without TLS', () => {
    const options = { address: '127.0.0.1:0', credential: {} };
    expect(() => grpcBinding(options)).toThrow(/credential\b/);
  });
});
