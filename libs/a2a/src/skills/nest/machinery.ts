import type { ArgumentsHost, CanActivate, NestInterceptor, PipeTransform, Type } from '@nestjs/common';
import type { ContextId } from '@nestjs/core';
import type { GuardsConsumer } from '@nestjs/core/guards/guards-consumer.js';
import type { InterceptorsConsumer } from '@nestjs/core/interceptors/interceptors-consumer.js';

export type Handler = (...args: unknown[]) => unknown;

interface Creator<T> {
  create(instance: object, handler: Handler, moduleKey: string, contextId: ContextId, inquirerId?: string): T;
}

export interface ListCreator<T> extends Creator<T[]> {
  getGlobalMetadata(contextId: ContextId, inquirerId?: string): unknown[];
  createConcreteContext(metadata: unknown[], contextId: ContextId, inquirerId?: string): T[];
}

interface Filter {
  exceptionMetatypes: Type[];
  func(exception: unknown, host: ArgumentsHost): unknown;
}

/** The private parts of `ExternalContextCreator`. Its own `create` would run the guards and the handler as one. */
export interface Machinery {
  guardsContextCreator: ListCreator<CanActivate>;
  interceptorsContextCreator: ListCreator<NestInterceptor>;
  pipesContextCreator: ListCreator<PipeTransform>;
  filtersContextCreator: Creator<{ filters: Filter[] }>;
  guardsConsumer: GuardsConsumer;
  interceptorsConsumer: InterceptorsConsumer;
  registerRequestProvider(request: unknown, contextId: ContextId): void;
}

/** Enhancers in the order that they run, with the app's global ones apart. */
export interface Layered<T> {
  global: T[];
  own: T[];
}

/** A method, with all that Nest would put around it on an HTTP route. */
export interface Enhanced {
  instance: object;
  handler: Handler;
  guards: Layered<CanActivate>;
  interceptors: Layered<NestInterceptor>;
  pipes: Layered<PipeTransform>;
  /** For each list that was passed to `enhance`, its instances. */
  parameterPipes: PipeTransform[][];
  filters: Filter[];
}
