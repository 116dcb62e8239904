import { NestFactory } from '@nestjs/core';
import { RootModule } from './root.module.js';

async function bootstrap(): Promise<void> {
  const app = await NestFactory.create(RootModule);
  await app.listen(Number(process.env.PORT), '127.0.0.1');
}

void bootstrap();
