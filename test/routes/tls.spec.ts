import { execFileSync } from 'node:child_process';
import { Controller, Get, Module, Req } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { A2aModule, RouteSkill } from 'nest-a2a';
import { Agent, request } from 'undici';
import { ADAPTERS, sendParams } from '../support/app.js';

/** One certificate for the server, its client and their authority. */
function selfSigned(): { key: Buffer; cert: Buffer; ca: Buffer } {
  const flags =
    '-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=ana -addext subjectAltName=IP:127.0.0.1';
  const pem = execFileSync('openssl', `req -x509 ${flags} -keyout -`.split(' '), { stdio: 'pipe' });
  return { key: pem, cert: pem, ca: pem };
}

@Controller('vault')
class Vault {
  @Get()
  @RouteSkill({ description: 'Tells who is calling.' })
  open(@Req() { socket, protocol, ip }: any) {
    return { name: socket.getPeerCertificate().subject.CN, protocol, ip };
  }
}

@Module({
  imports: [A2aModule.forRoot({ agents: [{ name: 'Vault', description: 'For tests.' }] })],
  controllers: [Vault],
})
class Root {}

it.each(ADAPTERS)('shows a route the caller’s TLS identity, on %s', async (adapter) => {
  const tls = selfSigned();
  const https = { ...tls, requestCert: true, rejectUnauthorized: false };
  const app = await (adapter === 'fastify'
    ? NestFactory.create(Root, new FastifyAdapter({ https }), { logger: false })
    : NestFactory.create(Root, { httpsOptions: https, logger: false }));
  app.use('/vault', ({ socket }: any, response: any, next: () => void) =>
    socket.authorized ? next() : response.writeHead(401).end(),
  );
  await app.listen(0, '127.0.0.1');
  const call = async (connect: object) => {
    const dispatcher = new Agent({ connect });
    const { statusCode, body } = await request(
      `https://127.0.0.1:${app.getHttpServer().address().port}/a2a`,
      {
        dispatcher,
        method: 'POST',
        headers: { 'content-type': 'application/json', 'a2a-version': '1.0' },
        body: JSON.stringify({
          jsonrpc: '2.0',
          id: 1,
          method: 'SendMessage',
          params: sendParams([{ data: {} }]),
        }),
      },
    );
    const { result } = (await body.json()) as any;
    await dispatcher.close();
    return result?.task.artifacts[0].parts[0].data ?? statusCode;
  };
  const ends = await Promise.all([call(tls), call({ ca: tls.ca })]).finally(() => app.close());
  expect(ends).toEqual([{ name: 'ana', protocol: 'https', ip: '127.0.0.1' }, 401]);
});
