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
  customerId: string;
}

/** Asks for credentials where the app has any. So that there are orders to try, every caller shops as one customer. */
@Injectable()
export class CustomerGuard implements CanActivate {
  private readonly settings = readAuthSettings();

  constructor(private readonly credentials: CredentialsService) {}

  async canActivate(context: ExecutionContext): Promise<boolean> {
    const request = context.switchToHttp().getRequest<CustomerRequest>();
    if (this.settings.apiKey || this.settings.jwksUrl)
      request.user ??= await this.credentials.authenticate(request.headers);
    request.customerId = DEMO_CUSTOMER;
    return true;
  }
}

export const CustomerId = createParamDecorator(
  (_: unknown, context: ExecutionContext) => context.switchToHttp().getRequest<CustomerRequest>().customerId,
);
