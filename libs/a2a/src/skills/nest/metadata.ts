import type { CanActivate, ExecutionContext, Type } from '@nestjs/common';
import {
  EXCEPTION_FILTERS_METADATA,
  GUARDS_METADATA,
  INTERCEPTORS_METADATA,
  PATH_METADATA,
  PIPES_METADATA,
  RESPONSE_PASSTHROUGH_METADATA,
  ROUTE_ARGS_METADATA,
} from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import { MetadataScanner } from '@nestjs/core';
import type { InstanceWrapper } from '@nestjs/core/injector/instance-wrapper.js';
import type { Module } from '@nestjs/core/injector/module.js';

/** A method that guards run for: a skill, or the stand-in for operations that have none. */
export interface Target {
  prototype: object;
  method: string;
  host?: { module: Module; wrapper: InstanceWrapper<object> };
}

/** A decorated parameter, as Nest records it. */
export interface RouteArgument {
  index: number;
  /** Which of Nest's own decorators it has, such as `'BODY'`. Any other has a `factory`. */
  builtIn: string | undefined;
  factory?: (data: unknown, context: ExecutionContext) => unknown;
  data?: unknown;
  pipes?: unknown[];
  schema?: unknown;
}

export function routeArguments({ prototype, method }: Target): RouteArgument[] {
  const declared = Reflect.getMetadata(ROUTE_ARGS_METADATA, prototype.constructor, method) as
    Record<string, RouteArgument> | undefined;
  return Object.entries(declared ?? {}).map(([key, argument]) => ({
    ...argument,
    builtIn: argument.factory ? undefined : RouteParamtypes[Number.parseInt(key, 10)],
  }));
}

export function parameterTypes({ prototype, method }: Target): unknown[] {
  return (Reflect.getMetadata('design:paramtypes', prototype, method) ?? []) as unknown[];
}

/** Whether its `@Res()` has `passthrough`. */
export function passesThrough({ prototype, method }: Target): boolean {
  return Reflect.getMetadata(RESPONSE_PASSTHROUGH_METADATA, prototype.constructor, method) === true;
}

/** Takes off a method what `@UseGuards` put there. */
export function takeGuards(handler: object): (CanActivate | Type<CanActivate>)[] {
  const guards = (Reflect.getMetadata(GUARDS_METADATA, handler) ?? []) as (CanActivate | Type<CanActivate>)[];
  Reflect.deleteMetadata(GUARDS_METADATA, handler);
  return guards;
}

/** The class and the method, which hold the metadata of their decorators. */
export function holdersOf({ prototype, method }: Target): [object, object] {
  return [prototype.constructor, Reflect.get(prototype, method) as object];
}

/** The lists that decorators have left under this key, the class's first. */
export function listedOn<T = unknown>(target: Target, key: string): T[] {
  return holdersOf(target).flatMap((holder) => (Reflect.getMetadata(key, holder) ?? []) as T[]);
}

/** The enhancers, with each class as the instance that the method's module has of it. */
export function instancesOf({ host }: Target, enhancers: unknown[]): unknown[] {
  return enhancers.map((one) =>
    typeof one === 'function' ? host?.module.injectables.get(one)?.instance : one,
  );
}

/** An enhancer class of the method that Nest has not built, and so would skip in silence. */
export function unbuiltEnhancer(target: Target): Type | undefined {
  const keys = [GUARDS_METADATA, INTERCEPTORS_METADATA, PIPES_METADATA, EXCEPTION_FILTERS_METADATA];
  const ofParameters = routeArguments(target).flatMap(({ pipes = [] }) => pipes);
  return [...keys.flatMap((key) => listedOn(target, key)), ...ofParameters].find(
    (one): one is Type => typeof one === 'function' && !target.host?.module.injectables.has(one),
  );
}

/** The key of a skill's options. */
export const SKILL = Symbol('nest-a2a:skill');

/** Whether a controller has a skill that is no route. */
export function hasPlainSkill(prototype: object): boolean {
  return new MetadataScanner()
    .getAllMethodNames(prototype)
    .some(
      (method) =>
        Reflect.hasMetadata(SKILL, prototype, method) &&
        !Reflect.hasMetadata(PATH_METADATA, holdersOf({ prototype, method })[1]),
    );
}

/** What Fastify or a plugin keeps under a private symbol. */
export function hiddenField<T>(holder: object, name: string): T | undefined {
  const key = Object.getOwnPropertySymbols(holder).find(({ description }) => description === name);
  return key && (Reflect.get(holder, key) as T);
}
