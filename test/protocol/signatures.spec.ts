import { generateKeyPairSync } from 'node:crypto';
import { text } from 'node:stream/consumers';
import { AgentCard, verifyAgentCardSignature } from '@a2a-js/sdk';
import { A2AService } from '@a2a-js/sdk/server/grpc';
import { Controller } from '@nestjs/common';
import { IsOptional, IsString } from 'class-validator';
import { decodeJwt, type JWK } from 'jose';
import { AgentSkill, DataPart } from 'nest-a2a';
import { verifyPush } from 'nest-a2a/client';
import { verifyCardSignature } from '../../libs/a2a/src/platform/signing/card-signature.js';
import type { TestApp } from '../support/app.js';
import { startOnAllBindings } from '../support/bindings.js';
import { eventually } from '../support/eventually.js';
import { loopbackServer } from '../support/loopback-server.js';
import { grpcCall, grpcClient } from '../support/raw-grpc.js';

class Note {
  @IsOptional() @IsString() text?: string = '';
}

@Controller()
class Skills {
  @AgentSkill({ description: 'Takes a note.' })
  note(@DataPart() _note: Note) {
    return 'noted';
  }
}

const key = (kid: string): JWK => ({
  ...generateKeyPairSync('ec', { namedCurve: 'P-256' }).privateKey.export({ format: 'jwk' }),
  kid,
});
const [oldKey, newKey] = [key('old'), key('new')];
const apps: TestApp[] = [];

afterEach(() => Promise.all(apps.splice(0).map((app) => app.close())));

async function start(...signingKeys: JWK[]): Promise<{ app: TestApp; card: any; jwks: { keys: JWK[] } }> {
  const app = await startOnAllBindings({
    controllers: [Skills],
    options: { signingKeys, publicUrl: 'https://agent.test', identify: () => ({ id: 'ayu' }) },
    agent: {
      open: true,
      card: {
        securitySchemes: { jwt: { httpAuthSecurityScheme: { scheme: 'Bearer' } } },
        securityRequirements: [{ schemes: { jwt: { list: [] } } }],
      },
    },
  });
  apps.push(app);
  const get = async (path: string): Promise<any> =>
    (await fetch(app.url + path, { headers: { 'a2a-version': '1.0' } })).json();
  return { app, card: await get('/.well-known/agent-card.json'), jwks: await get('/jwks.json') };
}

describe('an agent with signing keys', () => {
  it('serves a public and an extended card that the SDK verifies with the published key', async () => {
    const { app, card, jwks } = await start(oldKey);
    const asked = new Set<string>();
    const verify = verifyAgentCardSignature(async (kid, jku) => (asked.add(`${kid} ${jku}`), jwks.keys[0]!));
    await verify(card);
    await verify(await app.result('GetExtendedAgentCard', {}));

    const grpc = await grpcClient(app.url);
    const { bytes } = await grpcCall(grpc, 'getExtendedAgentCard', Buffer.alloc(0));
    grpc.close();
    await verify(AgentCard.toJSON(A2AService.getExtendedAgentCard.responseDeserialize(bytes!)) as AgentCard);

    expect([...asked]).toEqual(['old https://agent.test/a2a/jwks.json']);
    expect(jwks.keys[0]).not.toHaveProperty('d');
  });

  it('stays verifiable through each step of a rotation, until the old key is dropped', async () => {
    const steps = [
      await start(oldKey),
      await start(oldKey, newKey),
      await start(newKey, oldKey),
      await start(newKey),
    ];
    // Processes of neighbouring steps run side by side, and callers keep keys for a while.
    for (const [index, { card }] of steps.entries()) {
      for (const { jwks } of steps.slice(Math.max(0, index - 1), index + 2))
        await verifyCardSignature(card, jwks);
    }
    await expect(verifyCardSignature(steps[0]!.card, steps[3]!.jwks)).rejects.toThrow('no valid signature');
  });

  it('signs each webhook for its body, task and URL', async () => {
    const { app } = await start(oldKey);
    const deliveries: { headers: any; body: string }[] = [];
    const receiver = await loopbackServer((request, response) => {
      void text(request).then((body) =>
        response.end(() => deliveries.push({ headers: request.headers, body })),
      );
    });
    const url = `${receiver.url}/hook`;
    const { id } = await app.send([{ data: {} }], { configuration: { taskPushNotificationConfig: { url } } });
    await eventually(() => expect(deliveries.at(-1)?.body).toContain('TASK_STATE_COMPLETED'));
    await receiver.close();

    const options = { trustedKeys: `${app.url}/jwks.json`, url };
    for (const { headers, body } of deliveries) {
      expect(JSON.parse(body)).toMatchObject(await verifyPush({ headers, body }, options));
      expect(decodeJwt(headers['a2a-signature'])).toMatchObject({ task_id: id, aud: url });
      await expect(verifyPush({ headers, body: body.replace(id, 'other') }, options)).rejects.toThrow('body');
    }
  });
});
