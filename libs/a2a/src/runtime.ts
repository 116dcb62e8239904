import { Logger } from '@nestjs/common';
import { AgentCards } from './server/card/agent-cards.js';
import { AgentCatalog } from './catalog.js';
import { dashboardSite } from './server/dashboard/site.js';
import type { Site } from './server/http/router.js';
import type { ResolvedOptions } from './options.js';
import { serveOwnAgents } from './own-agents.js';
import { StorageDeadlines } from './content/storage-deadlines.js';
import { Outbound } from './platform/outbound/outbound.js';
import { AgentOperations } from './server/protocol/agent-operations.js';
import type { Endpoint } from './server/protocol/endpoint.js';
import { OpenTasks } from './server/protocol/open-tasks.js';
import { PushConfigs } from './server/protocol/push-configs.js';
import { Push } from './server/push/push.js';
import { SigningKeys } from './platform/signing/signing-keys.js';
import { buildAgent, checkClosed, type Agent } from './skills/agent/index.js';
import { readDefinitions } from './skills/declaration/index.js';
import { identifier } from './skills/pipeline/index.js';
import type { NestInternals } from './skills/nest/index.js';
import { memoryStore } from './stores/memory-store.js';
import { assertMayForget, assertNotRenamed } from './stores/start-up.js';
import { EngineTasks } from './tasks/app/index.js';
import type { Cluster } from './tasks/cluster.js';
import { Clock } from './tasks/clock.js';
import {
  DEFAULT_WAITING_MS,
  Engine,
  observeTasks,
  Recovery,
  Retention,
  Waking,
} from './tasks/scheduler/index.js';
import { TaskLog } from './tasks/log/index.js';
import { runBeforeBlocking } from './platform/back-pressure/index.js';
import { Alarms } from './tasks/state/index.js';
import { Codec, watchStepRequests, type Peers, type RunServices } from './tasks/workflow/index.js';
import type { TaskStore } from './tasks/store.js';
import { ALARM_MS, POLL_MS, RENEW_MS, repeat, SWEEP_MS } from './tasks/timing.js';
import { MIB } from './wire/limits.js';

/** Puts the parts together, and starts and stops them in order. */
export class Runtime {
  readonly engine: Engine;
  readonly waking: Waking;
  readonly tasks: EngineTasks;
  readonly endpoints: Endpoint[] = [];
  readonly sites: Site[] = [];
  private readonly agents: Agent[] = [];
  private readonly store: TaskStore;
  private readonly catalog: AgentCatalog;
  private readonly retention: Retention;
  private readonly deadlines = new StorageDeadlines();
  private push: Push | undefined;
  private chores: (() => Promise<void> | void)[] = [];

  constructor(
    private readonly options: ResolvedOptions,
    private readonly nest: NestInternals,
    peers: Peers,
  ) {
    const { limits, files: { storage, inlineBytes = MIB } = {} } = options;
    this.store = options.store ?? memoryStore();
    const [log, clock] = [new TaskLog(this.store), new Clock()];
    const services: RunServices = {
      log,
      outbound: new Outbound(options.outbound),
      limits,
      storage: storage && this.deadlines.storage(storage),
      inlineBytes,
      clock,
      alarms: new Alarms(clock, options.retention?.waitingMs ?? DEFAULT_WAITING_MS),
      peers,
      codec: new Codec(options.classes),
      pageOf: (taskId) => this.pageOf(taskId),
    };
    this.catalog = new AgentCatalog(options.agents.map(({ id }) => id));
    this.engine = new Engine(services, this.catalog, options.cluster);
    const onRemove = options.retention?.onRemove?.bind(options.retention);
    this.retention = new Retention(this.engine, {
      ...options.retention,
      onRemove: onRemove && this.deadlines.removal('retention.onRemove', (tasks) => onRemove(tasks)),
    });
    this.waking = new Waking(this.engine);
    this.tasks = new EngineTasks(this.engine, this.waking, this.retention);
  }

  /** Finds the skills, and then opens the store, so that a mistake leaves nothing open. */
  async prepare(httpOrigin: Endpoint['httpOrigin']): Promise<void> {
    const { options, engine, nest } = this;
    const { services } = engine;
    const { publicUrl, limits, skipInterceptors = [], deduplicate = 'identified' } = options;
    const keys = options.signingKeys?.length ? await SigningKeys.from(options.signingKeys) : undefined;
    this.push = options.push === false ? undefined : new Push(engine, keys, options.push ?? {});
    const pushConfigs = new PushConfigs(services, this.push);
    const identify = identifier(options.identify);
    const shared = {
      nest,
      skipInterceptors,
      identify,
      restoreRequest: options.restoreRequest ?? (() => undefined),
    };

    const found = readDefinitions(nest);
    for (const { definition, target } of found) {
      if (options.agents.every(({ include }) => include && !include.includes(target.module))) {
        new Logger('A2A').log(
          `${definition.where} is not served, since no agent has ${target.module.name} in its \`include\`.`,
        );
      }
    }
    if (!options.store) {
      const waits = found.find(({ definition }) => definition.takesTask);
      assertMayForget(waits?.definition.where);
    }
    for (const settings of options.agents) {
      const agent = await buildAgent(settings, found, shared, services);
      const cards = new AgentCards(agent.description, {
        push: this.push !== undefined,
        keys,
        grpc: settings.grpc,
      });
      const openTasks = new OpenTasks(engine.log, settings.id, limits.openTasks);
      const operations = new AgentOperations(agent, cards, { engine, pushConfigs, openTasks, deduplicate });
      const { storage } = services;
      const endpoint: Endpoint = {
        agent: agent.description,
        operations,
        cards,
        limits,
        publicUrl,
        httpOrigin,
        keys,
        storage,
        console: options.console ?? false,
      };
      this.catalog.add(agent, endpoint);
      this.agents.push(agent);
      this.endpoints.push(endpoint);
      for (const binding of [settings.mcp, settings.chat])
        this.sites.push(...(binding?.sites({ endpoint, agent, operations, engine }) ?? []));
    }
    serveOwnAgents(this.endpoints, engine, this.waking, nest);
    if (options.dashboard) {
      const agents = this.endpoints.map(({ agent }) => agent);
      const parts = { tasks: this.tasks, engine, agents, pipeline: shared, limits, publicUrl };
      this.sites.push(await dashboardSite(options.dashboard, parts));
    }
    await this.store.open({ onEvicted: (ids, heads) => void this.retention.onEvicted(ids, heads) });
    try {
      for (const { id, name } of options.agents.filter(({ isIdGiven }) => !isIdGiven)) {
        const skillIds = this.catalog.skillsOf(id).map((skill) => skill.id);
        await assertNotRenamed(this.store, { id, name, skillIds }, this.catalog.agentIds);
      }
    } catch (error) {
      await this.store.close();
      throw error;
    }
  }

  /** Begins to take work, once the rest of the app is ready for it. */
  async start(): Promise<void> {
    const { engine, push, retention } = this;
    const { log, cluster } = engine;
    for (const [index, agent] of this.agents.entries())
      await checkClosed(agent, this.options.agents[index] as ResolvedOptions['agents'][number], this.nest);
    if (cluster) await this.join(cluster);
    await this.waking.retryStuck().catch(() => undefined);
    const recovery = new Recovery(engine);
    this.chores = [
      repeat(cluster ? POLL_MS.clustered : POLL_MS.alone, () => log.watchers.check()),
      repeat(RENEW_MS, () => recovery.renewLeases()),
      runBeforeBlocking(() => recovery.renewUnlessFresh()),
      repeat(SWEEP_MS, () => recovery.sweep()),
      repeat(ALARM_MS, () => this.waking.ring()),
      repeat(SWEEP_MS, async () => push?.sweep()),
      repeat(retention.intervalMs, () => retention.sweep()),
      observeTasks(log, this.catalog.agentIds),
      watchStepRequests(),
    ];
    for (const [index, endpoint] of this.endpoints.entries())
      await this.options.agents[index]?.grpc?.start(endpoint);
  }

  /** Lets the work under way finish, while the app's providers are still there for it. */
  async drain(): Promise<void> {
    await this.engine.drain(this.options.shutdownGraceMs ?? 10_000);
    await this.deadlines.closeAfter(Promise.all(this.chores.splice(0).map(async (stop) => stop())));
    await this.push?.close();
    this.engine.log.watchers.close();
    await Promise.all(this.options.agents.map(async ({ grpc }) => grpc?.close()));
  }

  async close(): Promise<void> {
    await Promise.allSettled([this.engine.cluster?.close(), this.engine.services.outbound.close()]);
    this.engine.log.commits.complete();
    await this.store.close();
  }

  /** Never from the task's own request, or its owner could choose where an approver's link leads. */
  private pageOf(taskId: string): string | undefined {
    const { dashboard, publicUrl } = this.options;
    if (!dashboard) return undefined;
    if (!publicUrl && process.env.NODE_ENV === 'production')
      throw new Error("The url that notify is given needs the module's publicUrl.");
    return `${publicUrl ?? this.endpoints[0]?.httpOrigin('localhost')}${dashboard.path}#task=${taskId}`;
  }

  private async join(cluster: Cluster): Promise<void> {
    const { engine, push, catalog } = this;
    const { watchers, commits } = engine.log;
    await cluster.start({
      agentIds: catalog.agentIds,
      queues: catalog.agentIds.flatMap((agentId) =>
        catalog
          .skillsOf(agentId)
          .filter(({ queue }) => queue)
          .map(({ id, version }) => ({ agentId, skill: { id, version } })),
      ),
      run: async (taskId) => {
        const run = await engine.claim(taskId).catch(() => undefined);
        await run?.done;
      },
      deliver: (taskId) => push?.deliver(taskId),
      wake: (taskIds) => void watchers.check(taskIds),
    });
    // A process that only works never has a reader, and so is spared the other workers' news.
    watchers.onReader = () => void cluster.follow().then((isNew) => (isNew ? watchers.check() : undefined));
    commits.subscribe(({ task, write, entries }) => {
      // Nobody elsewhere can be watching a task that is new.
      if (write.after === 0) return;
      const concernsRun = write.head?.state === 'TASK_STATE_CANCELED' || entries[0]?.type === 'event';
      cluster.wake([task.id], concernsRun ? 'all' : 'readers');
    });
  }
}
