import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { type CanActivate, type ExecutionContext, Logger, UnauthorizedException } from '@nestjs/common';
import type { A2aOptions, Caller } from 'nest-a2a';
import { OPERATORS, STAFF } from './staff.js';

const hash = (text: string): Buffer => createHash('sha256').update(text).digest();

/** Knows each person by a key of their own, so that each answer has a name. A real app uses its own login. */
class StaffGuard implements CanActivate {
  constructor(private readonly logins: { key: string; person: Caller }[]) {}

  canActivate(context: ExecutionContext): boolean {
    const request = context.switchToHttp().getRequest<{ headers: IncomingHttpHeaders; user?: Caller }>();
    const given = hash(request.headers.authorization?.replace(/^Bearer +/i, '') ?? '');
    request.user = this.logins.find(({ key }) => timingSafeEqual(given, hash(key)))?.person;
    if (!request.user) throw new UnauthorizedException('That is not the key of anyone on the staff.');
    return true;
  }
}

/** The dashboard at /ops, where someone has a key. An operator sees every task, and the others what is assigned to them. */
export function dashboard(): A2aOptions['dashboard'] {
  const names = Object.keys(STAFF).join(', ');
  const logins = Object.entries(STAFF).flatMap(([name, person]) => {
    const key = process.env[name]?.trim();
    return key ? { key, person } : [];
  });
  if (new Set(logins.map(({ key }) => key)).size < logins.length)
    throw new Error(`${names} must differ, since a key says who is signing in.`);
  if (logins.length > 0) {
    const isOperator = ({ groups = [] }: Caller): boolean => groups.includes(OPERATORS);
    return { path: '/ops', guards: [new StaffGuard(logins)], isOperator };
  }
  new Logger('Sample').log(
    `For the dashboard at /ops, set any of ${names} to a secret, and sign in with that.`,
  );
  return undefined;
}

/** By default only a user's id is kept. The sample's guards make whole callers, with their groups. */
export const identify: A2aOptions['identify'] = ({ user }: { user?: Caller }) => user;
