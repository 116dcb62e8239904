import { metrics, type Counter, type Histogram, type Meter, type MeterProvider } from '@opentelemetry/api';
import type { TaskStatus } from '../../wire/types.js';

interface Instruments {
  tasks: Counter;
  runTime: Histogram;
  failedDeliveries: Counter;
}

let made: { provider: MeterProvider; instruments: Instruments } | undefined;

/** The `error.type` of a failed task. Any failure that was not meant is `internal`, which an alert can rest on. */
export function errorTypeOf({
  status,
  error,
}: {
  status: TaskStatus;
  error?: { type?: string };
}): string | undefined {
  return status.state === 'TASK_STATE_FAILED' ? (error?.type ?? 'internal') : undefined;
}

export function meter(): Meter {
  return metrics.getMeter('nest-a2a');
}

/** Unlike a tracer, an instrument made before the SDK is registered stays a no-op, so these follow the provider. */
export function instruments(): Instruments {
  const provider = metrics.getMeterProvider();
  if (made?.provider !== provider) {
    made = {
      provider,
      instruments: {
        tasks: meter().createCounter('a2a.tasks', { unit: '{task}', description: 'Tasks that have ended.' }),
        runTime: meter().createHistogram('a2a.run.duration', {
          unit: 's',
          description: 'How long one run of a handler took.',
          advice: { explicitBucketBoundaries: [0.005, 0.025, 0.1, 0.5, 1, 5, 15, 60, 300, 1800] },
        }),
        failedDeliveries: meter().createCounter('a2a.webhook.failures', {
          unit: '{attempt}',
          description: 'Attempts to deliver a webhook that failed.',
        }),
      },
    };
  }
  return made.instruments;
}
