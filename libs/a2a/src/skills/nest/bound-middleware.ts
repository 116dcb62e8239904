import { RequestMethod, type MiddlewareConsumer, type NestModule, type Type } from '@nestjs/common';
import { PATH_METADATA } from '@nestjs/common/constants.js';
import type { ApplicationConfig, ModulesContainer } from '@nestjs/core';
import type { Module } from '@nestjs/core/injector/module.js';
import type { HttpRoutes } from './http-routes.js';
import { hasPlainSkill } from './metadata.js';

type Bound = Parameters<ReturnType<MiddlewareConsumer['apply']>['forRoutes']>[number];

/** A controller with skills that are no routes. */
interface SkillHost {
  controller: Type;
  paths: string[];
  /** The path at which a request meets its middleware, without the global prefix. */
  door: string;
  hasMiddleware: boolean;
}

/**
 * What the app's modules bind middleware to. Nest mounts a controller's middleware only on its routes, so a
 * controller with skills that are no routes gets one more path, at which a request meets just that middleware.
 */
export class BoundMiddleware {
  /** Whether any module may have some. */
  readonly exists: boolean;
  private readonly paths: { path: string; isPrefix: boolean }[] = [];
  private readonly controllers = new Set<unknown>();
  private withSkills: SkillHost[] | undefined;

  constructor(
    private readonly modules: ModulesContainer,
    private readonly config: ApplicationConfig,
    private readonly routes: HttpRoutes,
    private readonly server: { hasMiddleware(at: string, notAt: string): boolean },
  ) {
    const configured = [...modules.values()].filter(({ metatype }) => 'configure' in metatype.prototype);
    for (const module of configured) this.listenTo(module);
    this.exists = configured.length > 0;
  }

  /** The global prefix, with a slash before it and none after. */
  get prefix(): string {
    return normalized(this.config.getGlobalPrefix());
  }

  get isOnEveryPath(): boolean {
    return this.paths.some(({ path }) => stemOf(path) === '');
  }

  /** How some is bound to this very path: `isPrefix` if as a bare string on Express, which covers those below it. */
  bindingsOf(path: string): { path: string; isPrefix: boolean }[] {
    return this.paths.filter((one) => stemOf(one.path) === path);
  }

  isOn(controller: unknown): boolean {
    return this.controllers.has(controller);
  }

  /** The URL behind the middleware of this controller, if it has any. */
  doorOf(controller: unknown): string | undefined {
    const host = this.hosts.find((one) => one.controller === controller);
    return host?.hasMiddleware ? this.prefix + host.door : undefined;
  }

  /** They are found before Nest mounts any middleware, so all that the server has by then is from `app.use`. */
  private get hosts(): SkillHost[] {
    const { prefix, routes, server } = this;
    let index = 0;
    return (this.withSkills ??= [...this.modules.values()].flatMap((module) =>
      [...module.controllers.values()].flatMap(({ metatype }) => {
        const controller = metatype as Type;
        if (!hasPlainSkill(controller.prototype as object)) return [];
        const own = [Reflect.getMetadata(PATH_METADATA, controller) as string].flat();
        const routed = own.map((path) => `${routes.pathOf(module) ?? ''}/${path}`);
        const door = `/a2a-skills/${index++}/${controller.name.replaceAll(/\W/g, '_')}`;
        // `app.use` cannot be given one more path, so the door goes below the one that it has.
        const below = routes
          .basesOf(controller, module)
          .map((base) => normalized(base) + door)
          .find((path) => server.hasMiddleware(prefix + path, prefix + door));
        const paths = [...own, ...routed].map(normalized);
        return { controller, paths, door: below ?? door, hasMiddleware: below !== undefined };
      }),
    ));
  }

  /** Nest asks for a module's instance just before it calls `configure`, and offers no earlier hook. */
  private listenTo(module: Module): void {
    const get = (): NestModule => {
      const instance = Reflect.get(
        Reflect.getPrototypeOf(module) as object,
        'instance',
        module,
      ) as NestModule;
      if (instance && !Object.hasOwn(instance, 'configure')) {
        const configure = instance.configure.bind(instance);
        instance.configure = (consumer): unknown => configure(this.watched(consumer));
      }
      return instance;
    };
    Object.defineProperty(module, 'instance', { get, configurable: true });
  }

  private watched(consumer: MiddlewareConsumer): MiddlewareConsumer {
    const apply = consumer.apply.bind(consumer);
    consumer.apply = (...middleware) => {
      const binding = apply(...middleware);
      const forRoutes = binding.forRoutes.bind(binding);
      const exclude = binding.exclude.bind(binding);
      const excluded: unknown[] = [];
      binding.exclude = (...routes) => (excluded.push(...routes), exclude(...routes));
      binding.forRoutes = (...routes) =>
        forRoutes(...routes, ...routes.flatMap((route) => this.note(route, excluded)));
      return binding;
    };
    return consumer;
  }

  /** Gives the paths that the middleware has to cover as well. A path that covers a controller's own stands for it. */
  private note(route: Bound, excluded: unknown[]): Bound[] {
    let covers = (_path: string): boolean => false;
    if (typeof route === 'function') this.controllers.add(route);
    else {
      const path = normalized(typeof route === 'string' ? route : route.path);
      const isPrefix = typeof route === 'string' && !this.routes.isFastify;
      this.paths.push({ path, isPrefix });
      if (stemOf(path)) covers = (own) => isWithin(own, path, isPrefix);
    }
    // Without a wildcard, `exclude` leaves the controller's other routes closed.
    const wholes = excluded
      .filter((one) => typeof one === 'string')
      .map(normalized)
      .filter((one) => stemOf(one) !== one);
    const isClosed = (own: string): boolean => covers(own) && !wholes.some((one) => isWithin(own, one, true));
    return this.hosts.flatMap((host) => {
      if (host.controller !== route && !host.paths.some(isClosed)) return [];
      host.hasMiddleware = true;
      return typeof route === 'string' && covers(host.door)
        ? []
        : { path: host.door, method: RequestMethod.POST };
    });
  }
}

/** Whether `own` is that path, or is below it where that counts. The names of their variables may differ. */
function isWithin(own: string, path: string, isPrefix: boolean): boolean {
  const stem = stemOf(path);
  const [segments, wanted] = [own.split('/'), stem.split('/')];
  return (
    (isPrefix || stem !== path ? segments.length >= wanted.length : segments.length === wanted.length) &&
    wanted.every(
      (one, index) => one === segments[index] || (one.startsWith(':') && segments[index]?.startsWith(':')),
    )
  );
}

export function normalized(path = ''): string {
  return `/${path}`.replaceAll(/\/+/g, '/').replace(/\/$/, '');
}

/** A path without the wildcard at its end. */
export function stemOf(path: string): string {
  return path.replace(/\/?(\{\/?\*\w*\}|\*\w*|\(\.\*\))$/, '');
}
