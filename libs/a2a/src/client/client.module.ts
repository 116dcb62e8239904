import {
  type DynamicModule,
  type FactoryProvider,
  Inject,
  Module,
  type ModuleMetadata,
} from '@nestjs/common';
import { checkKnown } from '../platform/settings/known-options.js';
import { Peers } from '../tasks/workflow/index.js';
import type { AgentClient } from './agent-client.js';
import { LocalPeer } from './local-peer.js';
import type { ConnectOptions, OwnAgentOptions } from './options.js';
import { clientAmong } from './peer-client.js';
import { RemotePeer } from './remote-peer.js';

/** Options of `A2aClientModule.registerAsync`. */
export interface AgentClientAsyncOptions {
  /** What `@InjectAgent` asks for. */
  name: string;
  imports?: ModuleMetadata['imports'];
  inject?: FactoryProvider['inject'];
  useFactory: FactoryProvider<Omit<ConnectOptions, 'name'> | Omit<OwnAgentOptions, 'name'>>['useFactory'];
}

/** The injection token of a registered client, for `app.get` and `overrideProvider`. */
export function getAgentToken(name: string): string {
  return `AgentClient(${name})`;
}

/** Injects the `AgentClient` that `A2aClientModule` registered under this name. */
export function InjectAgent(name: string): PropertyDecorator & ParameterDecorator {
  return Inject(getAgentToken(name));
}

/** Provides clients for other agents. None connects before its first use. */
@Module({})
export class A2aClientModule {
  /** Provides one client to the importing module: for the agent at a `url`, or for this app's own with an `agentId`. */
  static register(options: (ConnectOptions | OwnAgentOptions) & { name: string }): DynamicModule {
    return A2aClientModule.registerAsync({ name: options.name, useFactory: () => options });
  }

  /** Provides one client, whose options come from other providers. */
  static registerAsync(options: AgentClientAsyncOptions): DynamicModule {
    checkKnown(
      options,
      { name: true, imports: true, inject: true, useFactory: true },
      'A2aClientModule.registerAsync',
    );
    const { name, imports, inject, useFactory } = options;
    const provider: FactoryProvider<AgentClient> = {
      provide: getAgentToken(name),
      inject: [{ token: Peers, optional: true }, ...(inject ?? [])],
      useFactory: async (peers: Peers | undefined, ...dependencies: unknown[]) => {
        const given = { ...(await useFactory(...dependencies)), name };
        if (!('agentId' in given)) return clientAmong(peers ?? Peers.unowned, new RemotePeer(given));
        if (!peers)
          throw new Error(`The client "${name}" has an agentId, but this app does not import A2aModule.`);
        return clientAmong(peers, new LocalPeer(given, peers));
      },
    };
    return { module: A2aClientModule, imports, providers: [provider], exports: [provider] };
  }
}
