import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingHttpHeaders } from 'node:http';
import { type CanActivate, type ExecutionContext, Logger, UnauthorizedException } from '@nestjs/common';
import type { Caller } from 'nest-a2a';

/** Everyone who holds the key is this one operator. A real app uses its own login, so that each answer has a name. */
class OperatorGuard implements CanActivate {
  constructor(private readonly key: string) {}

  canActivate(context: ExecutionContext): boolean {
    const request = context.switchToHttp().getRequest<{ headers: IncomingHttpHeaders; user?: Caller }>();
    const [given, key] = [request.headers.authorization?.replace(/^Bearer +/i, '') ?? '', this.key].map(
      (text) => createHash('sha256').update(text).digest(),
    );
    if (!timingSafeEqual(given!, key!)) throw new UnauthorizedException('That is not the key in OPS_KEY.');
    request.user = { id: 'operator' };
    return true;
  }
}

/** The dashboard at /ops, where `OPS_KEY` is set. */
export function dashboard(): { path: string; guards: CanActivate[] } | undefined {
  const key = process.env.OPS_KEY?.trim();
  if (key) return { path: '/ops', guards: [new OperatorGuard(key)] };
  new Logger('Sample').log(
    'For the dashboard at /ops, start with OPS_KEY=<a secret>, and sign in with that.',
  );
  return undefined;
}
