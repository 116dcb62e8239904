import type { IncomingHttpHeaders } from 'node:http';
import { type CanActivate, createParamDecorator, type ExecutionContext, Injectable } from '@nestjs/common';
import type { Caller } from 'nest-a2a';
import { readAuthSettings } from '../auth/auth-settings.js';
import { CredentialsService } from '../auth/credentials.service.js';
import { DEMO_CUSTOMER } from './orders.service.js';

export interface CustomerRequest {
  headers: IncomingHttpHeaders;
  params: Record<string, string>;
  user?: Caller;
}

/** So that there are orders to try, every caller shops as one customer. A real shop would go by `user.id`, which later runs have too. */
export function customerOf(_request: CustomerRequest): string {
  return DEMO_CUSTOMER;
}

/** Asks for credentials where the app has any. */
@Injectable()
export class CustomerGuard implements CanActivate {
  private readonly settings = readAuthSettings();

  constructor(private readonly credentials: CredentialsService) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const request = context.switchToHttp().getRequest<CustomerRequest>();
    if (this.settings.apiKey || this.settings.jwksUrl)
      request.user ??= await this.credentials.authenticate(request.headers);
    return true;
  }
}

export const CustomerId = createParamDecorator((_: unknown, context: ExecutionContext) =>
  customerOf(context.switchToHttp().getRequest<CustomerRequest>()),
);
