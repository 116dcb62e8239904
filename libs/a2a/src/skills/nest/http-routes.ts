import { parse } from 'node:querystring';
import { RequestMethod, VersioningType, type ExecutionContext, type VersioningOptions } from '@nestjs/common';
import {
  HEADERS_METADATA,
  HTTP_CODE_METADATA,
  METHOD_METADATA,
  MODULE_PATH,
  PATH_METADATA,
  PIPES_METADATA,
  REDIRECT_METADATA,
  RENDER_METADATA,
  SSE_METADATA,
  VERSION_METADATA,
} from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import {
  MetadataScanner,
  type ApplicationConfig,
  type HttpAdapterHost,
  type ModulesContainer,
} from '@nestjs/core';
import type { Module } from '@nestjs/core/injector/module.js';
import { RouteParamsFactory } from '@nestjs/core/router/route-params-factory.js';
import { RoutePathFactory } from '@nestjs/core/router/route-path-factory.js';
import {
  hiddenField,
  holdersOf,
  instancesOf,
  listedOn,
  type RouteArgument,
  type Target,
} from './metadata.js';

const FASTIFY_SCHEMA_METADATA = '__fastify_route_schema__';
const FASTIFY_CONFIG_METADATA = '__fastify_route_config__';

/** A method as Nest's router serves it. */
export interface HttpRoute {
  /** `@All()` counts as POST. */
  method: string;
  /** In the adapter's syntax, with the global prefix, the version and the module's path. */
  paths: string[];
  /** What a request has to say to reach this version of it. */
  versionHeaders: Record<string, string>;
  status: number;
  /** From `@Header()`. */
  headers: { name: string; value: string | (() => string) }[];
  isEventStream: boolean;
  /** From Fastify's `@RouteConfig()`. */
  config: object | undefined;
  /** Fastify's `@RouteSchema()` checks its request, and strips its response. */
  hasSchema: boolean;
  /** A decorator that makes it a route for browsers. */
  forBrowsers: '@Render()' | '@Redirect()' | undefined;
}

/** How the app's adapter reads a URL. */
export interface HttpPlatform {
  isFastify: boolean;
  maxParamLength: number;
  parseQuery(query: string): Record<string, unknown>;
}

type ParserOption = { querystringParser?: HttpPlatform['parseQuery'] };

interface AdapterApp {
  get?(setting: string): ((query: string) => Record<string, unknown>) | undefined;
  initialConfig?: { maxParamLength?: number; routerOptions?: { maxParamLength?: number } };
}

/** The app's HTTP routes. They are whole once the app has begun to initialise. */
export class HttpRoutes {
  private everyRoute: HttpRoute[] | undefined;

  constructor(
    private readonly modules: ModulesContainer,
    private readonly config: ApplicationConfig,
    private readonly adapterHost: HttpAdapterHost,
  ) {}

  get all(): HttpRoute[] {
    const scanner = new MetadataScanner();
    return (this.everyRoute ??= [...this.modules.values()].flatMap((module) =>
      [...module.controllers.values()].flatMap(({ metatype }) => {
        const prototype = metatype?.prototype as object;
        return scanner
          .getAllMethodNames(prototype)
          .flatMap((method) => this.read({ prototype, method }, module) ?? []);
      }),
    ));
  }

  get isFastify(): boolean {
    return this.adapterHost.httpAdapter?.getType() === 'fastify';
  }

  get platform(): HttpPlatform {
    const adapter = this.adapterHost.httpAdapter as HttpAdapterHost['httpAdapter'] | undefined;
    const app = adapter?.getInstance<AdapterApp>();
    if (!this.isFastify) {
      const parseQuery = app?.get?.('query parser fn') ?? parse;
      return { isFastify: false, maxParamLength: Infinity, parseQuery: (query) => parseQuery(query) };
    }
    // Fastify has the option in two places, and fills in its default where it is not given.
    const { maxParamLength, routerOptions } = app?.initialConfig ?? {};
    const given = [routerOptions?.maxParamLength, maxParamLength].find((length) => length && length !== 100);
    // `initialConfig` leaves out the options that are functions.
    const options = hiddenField<ParserOption & { routerOptions?: ParserOption }>(
      app ?? {},
      'fastify.options',
    );
    const own = options?.routerOptions?.querystringParser ?? options?.querystringParser;
    return {
      isFastify: true,
      maxParamLength: given ?? 100,
      parseQuery: own ?? ((query) => parse(query, '&', '=', { maxKeys: 0 })),
    };
  }

  /** The route of a controller's method, if it has one. */
  of(target: Target): HttpRoute | undefined {
    const { host } = target;
    return host?.module.controllers.has(host.wrapper.token) ? this.read(target, host.module) : undefined;
  }

  /** The pipes that a parameter goes through, in order. A request-scoped one has not been constructed. */
  pipesOf(target: Target, { pipes = [] }: RouteArgument): unknown[] {
    return instancesOf(target, [
      ...this.config.getGlobalPipes(),
      ...listedOn(target, PIPES_METADATA),
      ...pipes,
    ]);
  }

  /** Takes the value of one of Nest's own parameter decorators from a request, as its router does. */
  sourceOf({ builtIn, data }: RouteArgument): (context: ExecutionContext) => unknown {
    const factory = new RouteParamsFactory(this.config);
    const key = RouteParamtypes[builtIn as keyof typeof RouteParamtypes];
    return (context) => {
      const [req, res] = context.getArgs<[object, object]>();
      return factory.exchangeKeyForValue(key, data as string, { req, res, next: () => undefined });
    };
  }

  /** What `RouterModule` puts before the paths of this module's controllers. */
  pathOf({ metatype }: Module): string | undefined {
    return (Reflect.getMetadata(MODULE_PATH + this.modules.applicationId, metatype) ??
      Reflect.getMetadata(MODULE_PATH, metatype)) as string | undefined;
  }

  /** The paths below which a controller has its routes, without the global prefix. */
  basesOf(controller: object, module: Module): string[] {
    const factory = new RoutePathFactory(this.config);
    return [(Reflect.getMetadata(PATH_METADATA, controller) as string | string[] | undefined) ?? '/']
      .flat()
      .flatMap((ctrlPath) => factory.create({ ...this.placeOf(controller, module), ctrlPath }));
  }

  private placeOf(controller: object, module: Module) {
    const versioningOptions = this.config.getVersioning();
    const version: unknown = Reflect.getMetadata(VERSION_METADATA, controller);
    const controllerVersion = versioningOptions && ((version ?? versioningOptions.defaultVersion) as string);
    return { modulePath: this.pathOf(module), versioningOptions, controllerVersion };
  }

  private read(target: Target, module: Module): HttpRoute | undefined {
    const [controller, handler] = holdersOf(target);
    const ofClass = <T>(key: string): T | undefined => Reflect.getMetadata(key, controller) as T | undefined;
    const ofMethod = <T>(key: string): T | undefined => Reflect.getMetadata(key, handler) as T | undefined;
    const methodPaths = ofMethod<string | string[]>(PATH_METADATA);
    const method = ofMethod<RequestMethod>(METHOD_METADATA);
    if (methodPaths === undefined || method === undefined) return undefined;

    const shared = {
      ...this.placeOf(controller, module),
      globalPrefix: this.config.getGlobalPrefix(),
      methodVersion: ofMethod<string>(VERSION_METADATA),
    };
    const factory = new RoutePathFactory(this.config);
    const paths = [ofClass<string | string[]>(PATH_METADATA) ?? '/']
      .flat()
      .flatMap((ctrlPath) =>
        [methodPaths]
          .flat()
          .flatMap((methodPath) => factory.create({ ...shared, ctrlPath, methodPath }, method)),
      );
    const decorators = [
      ['@Render()', RENDER_METADATA],
      ['@Redirect()', REDIRECT_METADATA],
    ] as const;
    return {
      method: method === RequestMethod.ALL ? 'POST' : RequestMethod[method],
      paths,
      versionHeaders: versionHeaders(
        shared.versioningOptions,
        shared.methodVersion ?? shared.controllerVersion,
      ),
      status: ofMethod<number>(HTTP_CODE_METADATA) ?? (method === RequestMethod.POST ? 201 : 200),
      headers: ofMethod<HttpRoute['headers']>(HEADERS_METADATA) ?? [],
      isEventStream: Boolean(ofMethod(SSE_METADATA)),
      config: ofMethod<object>(FASTIFY_CONFIG_METADATA),
      hasSchema: Boolean(ofMethod(FASTIFY_SCHEMA_METADATA)),
      forBrowsers: decorators.find(([, key]) => ofMethod(key))?.[0],
    };
  }
}

function versionHeaders(options: VersioningOptions | undefined, versions: unknown): Record<string, string> {
  const version = [versions].flat().find((one) => typeof one === 'string');
  if (version === undefined) return {};
  if (options?.type === VersioningType.HEADER) return { [options.header.toLowerCase()]: version };
  return options?.type === VersioningType.MEDIA_TYPE
    ? { accept: `application/json;${options.key}${version}` }
    : {};
}
