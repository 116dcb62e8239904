import { Controller, Get, Header } from '@nestjs/common';
import { HealthCheckService, HealthIndicatorService, type HealthCheckResult } from '@nestjs/terminus';
import { A2aTasks } from 'nest-a2a';
import { agents } from './agents.js';

@Controller()
export class AppController {
  constructor(
    private readonly health: HealthCheckService,
    private readonly indicators: HealthIndicatorService,
    private readonly tasks: A2aTasks,
  ) {}

  /** For a load balancer: 503 while the store or the queue is away, and while the app is closing. */
  @Get('ready')
  ready(): Promise<HealthCheckResult> {
    return this.health.check([
      async () => {
        const { ready, reason } = await this.tasks.health();
        const indicator = this.indicators.check('a2a');
        return ready ? indicator.up() : indicator.down({ reason });
      },
    ]);
  }

  @Get()
  @Header('content-type', 'text/html; charset=utf-8')
  index(): string {
    const items = agents.map(
      ({ name, description, path }) =>
        `<li><h2>${name}</h2><p>${description}</p>
        <p><a href=".${path}/console">Console</a> · <a href=".${path}/.well-known/agent-card.json">Agent card</a></p></li>`,
    );
    return `<!doctype html>
      <html lang="en">
      <meta name="viewport" content="width=device-width, initial-scale=1">
      <meta name="color-scheme" content="light dark">
      <title>nest-a2a sample</title>
      <body style="font: 16px/1.5 system-ui, sans-serif; max-width: 40rem; margin: 3rem auto; padding: 0 1rem">
      <h1>nest-a2a sample</h1>
      <ul style="list-style: none; padding: 0">${items.join('')}</ul>`;
  }
}
