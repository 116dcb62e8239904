import type { IncomingHttpHeaders } from 'node:http';
import { type CanActivate, type ExecutionContext, Injectable } from '@nestjs/common';
import type { Caller } from 'nest-a2a';
import { CredentialsService } from './credentials.service.js';

/** An ordinary Nest guard. The `request.user` that it sets becomes the task's owner. */
@Injectable()
export class CredentialsGuard implements CanActivate {
  constructor(private readonly credentials: CredentialsService) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const request = context.switchToHttp().getRequest<{ headers: IncomingHttpHeaders; user?: Caller }>();
    request.user = await this.credentials.authenticate(request.headers);
    return true;
  }
}
