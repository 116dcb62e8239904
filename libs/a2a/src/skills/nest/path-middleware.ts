import type { HttpAdapterHost } from '@nestjs/core';

interface Adapter {
  use(...args: unknown[]): unknown;
}

/** The paths given to `app.use(path, middleware)`. Such middleware is the adapter's, and cannot run for a skill. */
export class PathMiddleware {
  private readonly paths = new Set<string>();

  constructor(adapterHost: HttpAdapterHost) {
    // A testing module gets its adapter later. The first releases of Nest 11 do not say when.
    const listen = (): void => this.listenTo(adapterHost.httpAdapter);
    if (adapterHost.httpAdapter) listen();
    else adapterHost.init$?.subscribe(listen);
  }

  /** Those that lie above a route, and not above its agent. */
  skippedFor(routePaths: string[], agentPath: string): string[] {
    return [...this.paths].filter(
      (path) => !isAbove(path, agentPath) && routePaths.some((route) => isAbove(path, route)),
    );
  }

  private listenTo(adapter: Adapter | null): void {
    if (!adapter) return;
    const use = adapter.use.bind(adapter);
    adapter.use = (...args) => {
      const [paths, handler] = args;
      // Swagger's files are often served at the API's own prefix, and protect nothing.
      if (typeof handler !== 'function' || handler.name !== 'serveStatic')
        for (const path of [paths].flat()) if (typeof path === 'string') this.paths.add(path);
      return use(...args);
    };
  }
}

/** A variable or a wildcard in the prefix stands for any segment. */
function isAbove(prefix: string, path: string): boolean {
  const segments = segmentsOf(path);
  return segmentsOf(prefix).every((segment, index) =>
    segment.startsWith(':') ? index < segments.length : /[*{]/.test(segment) || segment === segments[index],
  );
}

function segmentsOf(path: string): string[] {
  return path.toLowerCase().replaceAll('{/', '/{').split('/').filter(Boolean);
}
