import {
  Scope,
  type CanActivate,
  type ExecutionContext,
  type NestInterceptor,
  type ScopeOptions,
  type Type,
} from '@nestjs/common';
import { GUARDS_METADATA, INTERCEPTORS_METADATA, SCOPE_OPTIONS_METADATA } from '@nestjs/common/constants.js';
import {
  ApplicationConfig,
  ContextIdFactory,
  ExternalContextCreator,
  HttpAdapterHost,
  MetadataScanner,
  ModuleRef,
  ModulesContainer,
  type ContextId,
} from '@nestjs/core';
import { ExecutionContextHost } from '@nestjs/core/helpers/execution-context-host.js';
import { STATIC_CONTEXT } from '@nestjs/core/injector/constants.js';
import { Injector } from '@nestjs/core/injector/injector.js';
import type { InstanceWrapper } from '@nestjs/core/injector/instance-wrapper.js';
import type { Module } from '@nestjs/core/injector/module.js';
import { REQUEST_CONTEXT_ID } from '@nestjs/core/router/request/request-constants.js';
import { AppServer, RECEPTION } from './app-server.js';
import { BoundMiddleware } from './bound-middleware.js';
import { HttpRoutes } from './http-routes.js';
import type { Enhanced, Handler, Layered, ListCreator, Machinery } from './machinery.js';
import { listedOn, type Target } from './metadata.js';

export interface ClsService {
  get(): Record<string | symbol, unknown> | undefined;
  runWith: (store: object, work: () => unknown) => unknown;
}

/** The app's methods, and what Nest would put around each. */
export class NestInternals {
  static readonly inject = [
    ExternalContextCreator,
    ModulesContainer,
    ModuleRef,
    ApplicationConfig,
    HttpAdapterHost,
  ];
  readonly routes: HttpRoutes;
  readonly middleware: BoundMiddleware;
  readonly server: AppServer;
  private readonly machinery: Machinery;
  private readonly injector = new Injector();
  private lastModule: Module | undefined;
  private clsProviders: InstanceWrapper[] | undefined;

  constructor(
    creator: ExternalContextCreator,
    private readonly modules: ModulesContainer,
    private readonly moduleRef: ModuleRef,
    private readonly config: ApplicationConfig,
    adapterHost: HttpAdapterHost,
  ) {
    this.machinery = creator as unknown as Machinery;
    this.routes = new HttpRoutes(modules, config, adapterHost);
    this.server = new AppServer(config, adapterHost);
    this.middleware = new BoundMiddleware(modules, config, this.routes, this.server);
  }

  /** Every method of every controller and provider. */
  *methods(): Generator<Target & { module: Type }> {
    const scanner = new MetadataScanner();
    for (const module of this.modules.values()) {
      for (const wrapper of [...module.controllers.values(), ...module.providers.values()]) {
        const prototype = wrapper.isAlias ? null : prototypeOf(wrapper);
        if (!prototype) continue;
        const host = { module, wrapper: wrapper as InstanceWrapper<object> };
        for (const method of scanner.getAllMethodNames(prototype))
          yield { prototype, method, host, module: module.metatype };
      }
    }
  }

  /** Nest destroys the modules nearest to the root first, and starts them last. */
  startLastAndStopFirst(type: Type): void {
    this.lastModule = [...this.modules.values()].find(({ metatype }) => metatype === type);
    if (this.lastModule) this.lastModule.distance = -1;
  }

  /** Whether the method or anything around it is request-scoped. */
  isScoped({ host }: Target): boolean {
    return this.scopedGlobals().length > 0 || (host !== undefined && isScoped(host.wrapper));
  }

  /** The class names of a method's guards or interceptors, the global ones and its own. */
  namesOf(kind: 'guards' | 'interceptors', target: Target): Layered<string> {
    const { config } = this;
    const [fixed, scoped, key] =
      kind === 'guards'
        ? [config.getGlobalGuards(), config.getGlobalRequestGuards(), GUARDS_METADATA]
        : [config.getGlobalInterceptors(), config.getGlobalRequestInterceptors(), INTERCEPTORS_METADATA];
    const global = [...fixed.filter((one) => one !== RECEPTION), ...scoped.map(({ metatype }) => metatype)];
    const nameOf = (one: object | null): string =>
      (typeof one === 'function' ? one : one?.constructor)?.name ?? '';
    return { global: global.map(nameOf), own: listedOn<object>(target, key).map(nameOf) };
  }

  /** The service of nestjs-cls, if the app uses it. That is no dependency, so its classes are known by their names. */
  get cls(): ClsService | undefined {
    this.clsProviders ??= [...this.modules.values()].flatMap(({ providers }) =>
      [...providers.values()].filter(
        ({ token }) =>
          typeof token === 'function' && token.name === 'ClsService' && 'runWith' in token.prototype,
      ),
    );
    return this.clsProviders[0]?.instance as ClsService | undefined;
  }

  /** Whether the interceptor of nestjs-cls is mounted, but puts nothing into the context. */
  get hasEmptyCls(): boolean {
    return this.config
      .getGlobalInterceptors()
      .some(
        (one) =>
          one.constructor?.name === 'ClsInterceptor' &&
          !(one as { options?: { setup?: unknown } }).options?.setup,
      );
  }

  /** Resolves a method's enhancers, for one request if it `isScoped`. */
  async enhance(target: Target, pipeLists: unknown[][], request?: object): Promise<Enhanced> {
    const { host, prototype, method } = target;
    const contextId = request ? this.contextOf(request, host?.wrapper) : STATIC_CONTEXT;
    let instance = host?.wrapper.instance ?? (Object.create(prototype) as object);
    if (request) {
      // Nest loads request-scoped global enhancers for controllers only, and would skip them in silence elsewhere.
      for (const wrapper of this.scopedGlobals())
        await this.load(wrapper, wrapper.host?.injectables, contextId);
      if (host && isScoped(host.wrapper)) {
        const { module, wrapper } = host;
        const collection = module.controllers.has(wrapper.token) ? module.controllers : module.providers;
        instance = await this.load(wrapper, collection, contextId);
      }
    }

    const handler = (instance as Record<string, Handler>)[method] as Handler;
    const inquirerId = host?.wrapper.id;
    // Naming the module matters: before 12.7 Nest does not find a controller's, and then skips its guards.
    const args = [instance, handler, host?.module.token ?? '', contextId, inquirerId] as const;
    const layered = <T>(creator: ListCreator<T>): Layered<T> => {
      const all = creator.create(...args);
      const { length } = creator.createConcreteContext(
        creator.getGlobalMetadata(contextId, inquirerId),
        contextId,
        inquirerId,
      );
      return { global: all.slice(0, length).filter((one) => one !== RECEPTION), own: all.slice(length) };
    };
    const { guardsContextCreator, interceptorsContextCreator, pipesContextCreator, filtersContextCreator } =
      this.machinery;
    return {
      instance,
      handler,
      guards: layered(guardsContextCreator),
      interceptors: layered(interceptorsContextCreator),
      pipes: layered(pipesContextCreator),
      parameterPipes: pipeLists.map((pipes) =>
        pipesContextCreator.createConcreteContext(pipes, contextId, inquirerId),
      ),
      filters: filtersContextCreator.create(...args).filters,
    };
  }

  activate(guards: CanActivate[], { instance, handler }: Enhanced, args: unknown[]): Promise<boolean> {
    return this.machinery.guardsConsumer.tryActivate(guards, args, instance, handler, 'http');
  }

  /** Gives the handler's result where there are no interceptors, and otherwise an Observable. */
  intercept(
    interceptors: NestInterceptor[],
    enhanced: Enhanced,
    args: unknown[],
    next: () => Promise<unknown>,
  ): Promise<unknown> {
    const { instance, handler } = enhanced;
    return this.machinery.interceptorsConsumer.intercept(interceptors, args, instance, handler, next, 'http');
  }

  executionContext({ instance, handler }: Enhanced, args: unknown[]): ExecutionContext {
    return new ExecutionContextHost(args, instance.constructor as Type, handler);
  }

  /**
   * A way to get a class's instance: the app's own provider, for each request if its scope says so, or else one built
   * in the first module that can. An instance serves as it is.
   */
  async provide<T extends object>(given: T | Type<T>): Promise<(request: object) => T | Promise<T>> {
    if (typeof given !== 'function') return () => given;
    const type = given as Type<T>;
    const modules = [...this.modules.values()];
    const wrapper = modules.map(({ providers }) => providers.get(type)).find(Boolean);
    if (wrapper && isScoped(wrapper)) {
      return (request) => this.moduleRef.resolve(type, this.contextOf(request, wrapper), { strict: false });
    }
    const instance = wrapper ? (wrapper.instance as T) : await this.build(type, modules);
    return () => instance;
  }

  private async build<T>(type: Type<T>, modules: Module[]): Promise<T> {
    const remedy = 'Add it to the providers of a module that has its dependencies.';
    const options = Reflect.getMetadata(SCOPE_OPTIONS_METADATA, type) as ScopeOptions | undefined;
    if (options?.scope === Scope.REQUEST) throw new Error(`${type.name} is request-scoped. ${remedy}`);
    let failure: unknown;
    for (const module of modules) {
      try {
        const instance = await module.getProviderByKey<ModuleRef>(ModuleRef).instance.create(type);
        // Nest calls the lifecycle hooks only of what a module holds.
        this.lastModule?.addInjectable({ provide: Symbol(type.name), useValue: instance }, 'guard');
        return instance;
      } catch (error) {
        failure ??= error;
      }
    }
    throw new Error(`${type.name} cannot be built. ${remedy}`, { cause: failure });
  }

  private scopedGlobals(): InstanceWrapper<object>[] {
    const { config } = this;
    return [
      ...config.getGlobalRequestGuards(),
      ...config.getGlobalRequestInterceptors(),
      ...config.getGlobalRequestPipes(),
      ...config.getGlobalRequestFilters(),
    ];
  }

  private load(wrapper: InstanceWrapper<object>, collection: unknown, contextId: ContextId): Promise<object> {
    const wrappers = collection as Map<never, InstanceWrapper>;
    return this.injector.loadPerContext(
      wrapper.instance,
      wrapper.host as Module,
      wrappers,
      contextId,
      wrapper,
    );
  }

  /** The same context as Nest's own router would make, so that scoped middleware shares its instances. */
  private contextOf(request: object, wrapper: InstanceWrapper | undefined): ContextId {
    const contextId = ContextIdFactory.getByRequest(request);
    if (!Object.hasOwn(request, REQUEST_CONTEXT_ID))
      Object.defineProperty(request, REQUEST_CONTEXT_ID, { value: contextId });
    const isDurable = wrapper?.isDependencyTreeDurable();
    const provided = isDurable ? contextId.payload : Object.assign(request, contextId.payload);
    this.machinery.registerRequestProvider(provided, contextId);
    return contextId;
  }
}

/** A scoped factory has made nothing yet, so only its token tells what it will make. */
function prototypeOf(wrapper: InstanceWrapper<unknown>): object | null {
  const { instance, token } = wrapper;
  if (wrapper.isFactory && isScoped(wrapper) && typeof token === 'function') return token.prototype as object;
  return typeof instance === 'object' && instance !== null ? Reflect.getPrototypeOf(instance) : null;
}

function isScoped(wrapper: InstanceWrapper): boolean {
  return !wrapper.isDependencyTreeStatic() || wrapper.isTransient;
}
