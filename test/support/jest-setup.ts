// Runs before each test file. The files of a worker share their packages, so this resets what tests change in those.
import 'reflect-metadata';
import { Logger } from '@nestjs/common';
import { context, metrics, propagation, trace } from '@opentelemetry/api';
import { useContainer } from 'class-validator';

const sandbox = globalThis as { loggerDefaults?: object };
Object.assign(Logger, (sandbox.loggerDefaults ??= Object.fromEntries(Object.entries(Logger))));

for (const api of [context, metrics, propagation, trace]) api.disable();
useContainer({ get: () => undefined }, { fallback: true });
