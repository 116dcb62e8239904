import {
  Controller,
  Inject,
  Injectable,
  Module,
  Scope,
  UseGuards,
  type ExecutionContext,
} from '@nestjs/common';
import { REQUEST } from '@nestjs/core';
import { AgentSkill, CurrentTask, TaskContext } from 'nest-a2a';
import { AppModule } from './app.module.js';

interface Request {
  headers: Record<string, string>;
}

@Injectable()
class KeyGuard {
  canActivate(context: ExecutionContext): boolean {
    return context.switchToHttp().getRequest<Request>().headers['x-key'] === 'open';
  }
}

@Controller()
@UseGuards(KeyGuard)
class VaultController {
  @AgentSkill({ description: 'Is guarded by its class.' })
  async *vault(@CurrentTask() task: TaskContext): AsyncGenerator<string> {
    yield await task.step('unlock', () => 'un');
    yield 'locked';
  }
}

@Controller({ scope: Scope.REQUEST })
@UseGuards(KeyGuard)
class ScopedController {
  constructor(@Inject(REQUEST) private readonly request: Request) {}

  @AgentSkill({ description: 'Is made for each request.' })
  scoped(): string {
    return this.request.headers['x-key'] ?? '';
  }
}

/** The README's app, and the parts of Nest's pipeline that differ between its versions. */
@Module({ imports: [AppModule], controllers: [VaultController, ScopedController] })
export class RootModule {}
