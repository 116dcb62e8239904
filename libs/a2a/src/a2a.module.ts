import {
  ConfigurableModuleBuilder,
  Global,
  Inject,
  Module,
  type ConfigurableModuleAsyncOptions,
  type DynamicModule,
  type OnApplicationBootstrap,
  type OnApplicationShutdown,
  type OnModuleDestroy,
  type OnModuleInit,
} from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { mountHttp, serverOrigin } from './server/http/mount.js';
import { A2A_OPTIONS, resolveOptions, type A2aOptions, type ResolvedOptions } from './options.js';
import { Runtime } from './runtime.js';
import { checkKnown } from './platform/settings/known-options.js';
import { NestInternals } from './skills/nest/index.js';
import { A2aTasks } from './tasks/app/index.js';
import { Peers } from './tasks/workflow/index.js';

const { ConfigurableModuleClass, MODULE_OPTIONS_TOKEN } = new ConfigurableModuleBuilder<A2aOptions>()
  .setClassMethodName('forRoot')
  .build();

/** Work starts after every other module is ready, and drains before any of them is destroyed. */
@Module({})
class A2aWorkModule implements OnApplicationBootstrap, OnModuleDestroy {
  constructor(
    @Inject(Runtime) private readonly runtime: Runtime,
    @Inject(NestInternals) nest: NestInternals,
  ) {
    nest.startLastAndStopFirst(A2aWorkModule);
  }

  onApplicationBootstrap(): Promise<void> {
    return this.runtime.start();
  }

  onModuleDestroy(): Promise<void> {
    return this.runtime.drain();
  }
}

/** Being global, it is initialised before the app's modules and shut down after them. */
@Global()
@Module({
  imports: [A2aWorkModule],
  providers: [
    Peers,
    { provide: A2A_OPTIONS, useFactory: resolveOptions, inject: [MODULE_OPTIONS_TOKEN] },
    {
      provide: NestInternals,
      useFactory: (...args: ConstructorParameters<typeof NestInternals>) => new NestInternals(...args),
      inject: NestInternals.inject,
    },
    {
      provide: Runtime,
      useFactory: (options: ResolvedOptions, nest: NestInternals, peers: Peers) =>
        new Runtime(options, nest, peers),
      inject: [A2A_OPTIONS, NestInternals, Peers],
    },
    {
      provide: A2aTasks,
      useFactory: (runtime: Runtime) => runtime.tasks,
      inject: [Runtime],
    },
  ],
  exports: [A2aTasks, Runtime, NestInternals, Peers],
})
class A2aCoreModule extends ConfigurableModuleClass implements OnModuleInit, OnApplicationShutdown {
  constructor(
    @Inject(Runtime) private readonly runtime: Runtime,
    @Inject(HttpAdapterHost) private readonly adapterHost: HttpAdapterHost,
  ) {
    super();
  }

  async onModuleInit(): Promise<void> {
    await this.runtime.prepare((hostname) => serverOrigin(this.adapterHost, hostname));
    mountHttp(this.adapterHost, this.runtime.endpoints, this.runtime.sites);
  }

  onApplicationShutdown(): Promise<void> {
    return this.runtime.close();
  }
}

/**
 * Serves the app's `@AgentSkill` methods as A2A agents, and provides `A2aTasks` to every module.
 *
 * @example
 * ```ts
 * A2aModule.forRoot({ agents: [{ name: 'Sales', description: 'Qualifies leads.' }] })
 * ```
 */
@Module({})
export class A2aModule {
  /** Sets the agents up. Import it once, in the root module. */
  static forRoot(options: A2aOptions): DynamicModule {
    return { module: A2aModule, imports: [A2aCoreModule.forRoot(options)] };
  }

  /** As `forRoot`, with options from `useFactory`, or from the `create()` of `useClass` or `useExisting`. */
  static forRootAsync(options: ConfigurableModuleAsyncOptions<A2aOptions>): DynamicModule {
    checkKnown(
      options,
      {
        imports: true,
        inject: true,
        useFactory: true,
        useClass: true,
        useExisting: true,
        provideInjectionTokensFrom: true,
      },
      'A2aModule.forRootAsync',
    );
    return { module: A2aModule, imports: [A2aCoreModule.forRootAsync(options)] };
  }
}
