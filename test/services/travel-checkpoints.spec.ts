import type { INestApplication } from '@nestjs/common';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { A2aModule } from 'nest-a2a';
import { postgresStore } from 'nest-a2a/postgres';
import { testClient } from 'nest-a2a/testing';
import { travelAgent, TravelModule } from '../../src/travel/travel.agent.js';
import { newDatabase } from './servers.js';

async function start(connectionString: string): Promise<INestApplication> {
  const store = postgresStore({ connectionString });
  const module = await Test.createTestingModule({
    imports: [A2aModule.forRoot({ agents: [travelAgent], store }), TravelModule],
  }).compile();
  return module.createNestApplication(new FastifyAdapter()).init();
}

describe('the travel agent on Postgres', () => {
  it('starts twice at once on an empty database, and resumes on one app what the other asked', async () => {
    const url = await newDatabase();
    Object.assign(process.env, { DATABASE_URL: url, TRAVEL_MODEL: '' });
    const apps: INestApplication[] = [];
    try {
      apps.push(...(await Promise.all([start(url), start(url)])));
      const { task } = await testClient(apps[0]!).send('Two days in Rome');
      await apps.shift()!.close();

      const { text } = await testClient(apps[0]!).send('London', { taskId: task!.id });
      expect(text).toContain('2-day trip to Rome from London');
    } finally {
      await Promise.all(apps.map((app) => app.close()));
    }
  });
});
