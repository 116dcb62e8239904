import { Module } from '@nestjs/common';
import { CredentialsGuard } from './credentials.guard.js';
import { CredentialsService } from './credentials.service.js';

@Module({
  providers: [CredentialsService, CredentialsGuard],
  exports: [CredentialsService, CredentialsGuard],
})
export class AuthModule {}
