import { randomBytes } from 'node:crypto';
import pg from 'pg';

/** The address of a server that `npm run test:services` started. */
export function serviceUrl(name: 'TEST_DATABASE_URL' | 'TEST_REDIS_URL'): string {
  const url = process.env[name];
  if (!url) throw new Error(`${name} is not set. Run these tests with npm run test:services.`);
  return url;
}

export function uniqueName(): string {
  return `t${randomBytes(6).toString('hex')}`;
}

export async function runSql(url: string, text: string): Promise<any[]> {
  const client = new pg.Client(url);
  await client.connect();
  try {
    return (await client.query(text)).rows;
  } finally {
    await client.end();
  }
}

/** The URL of a new, empty database. */
export async function newDatabase(settings = ''): Promise<string> {
  const url = new URL(serviceUrl('TEST_DATABASE_URL'));
  const name = uniqueName();
  await runSql(url.href, `CREATE DATABASE ${name} ${settings}`);
  url.pathname = name;
  return url.href;
}
