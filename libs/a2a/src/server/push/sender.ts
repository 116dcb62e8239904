import { Logger } from '@nestjs/common';
import { SpanKind } from '@opentelemetry/api';
import type { Outbound } from '../../platform/outbound/outbound.js';
import { signPush } from '../../platform/signing/push-signature.js';
import type { SigningKeys } from '../../platform/signing/signing-keys.js';
import type { TaskHead } from '../../tasks/store.js';
import { instruments } from '../../platform/telemetry/metrics.js';
import { markFailed, traced } from '../../platform/telemetry/spans.js';
import { quote } from '../../wire/errors.js';
import type { WebhookConfig } from './webhook.js';

/** Makes one attempt at one delivery. */
export class WebhookSender {
  private readonly logger = new Logger('A2aPush');
  private readonly underWay = new Set<AbortController>();

  constructor(
    private readonly outbound: Outbound,
    private readonly keys: SigningKeys | undefined,
    readonly timeoutMs: number,
  ) {}

  /** Resolves to whether the receiver took it. */
  send(
    task: TaskHead,
    config: WebhookConfig,
    payload: object,
    sequence: number,
    isLastTry: boolean,
  ): Promise<boolean> {
    const labels = { 'a2a.agent.id': task.agentId };
    const attributes = { ...labels, 'a2a.task.id': task.id };
    return traced(
      'a2a webhook',
      { kind: SpanKind.CLIENT, attributes, carrier: config.trace },
      async (span) => {
        const failure = await this.post(task.id, config, JSON.stringify(payload), sequence);
        if (failure === undefined) return true;
        markFailed(span, failure);
        instruments().failedDeliveries.add(1, labels);
        if (isLastTry) {
          this.logger.warn(
            `Gave up on a webhook delivery for task ${task.id} to ${quote(new URL(config.url).origin)}: ${failure}`,
          );
        }
        return false;
      },
    );
  }

  abortAll(): void {
    for (const attempt of this.underWay) attempt.abort();
  }

  private async post(
    taskId: string,
    config: WebhookConfig,
    body: string,
    sequence: number,
  ): Promise<string | undefined> {
    const { url, token, authentication, version } = config;
    const headers: Record<string, string> = {
      'content-type': version === '0.3' ? 'application/json' : 'application/a2a+json',
      'a2a-sequence': String(sequence),
    };
    if (token) headers['x-a2a-notification-token'] = token;
    if (authentication?.credentials)
      headers.authorization = `${authentication.scheme} ${authentication.credentials}`;

    const attempt = new AbortController();
    const timer = setTimeout(() => attempt.abort(), this.timeoutMs);
    this.underWay.add(attempt);
    try {
      if (this.keys) headers['a2a-signature'] = await signPush(this.keys, { body, taskId, url, sequence });
      const status = await this.outbound.post(url, { headers, body, signal: attempt.signal });
      return status >= 200 && status < 300 ? undefined : String(status);
    } catch (error) {
      const { code, name } = error as NodeJS.ErrnoException;
      return attempt.signal.aborted ? 'timeout' : (code ?? name);
    } finally {
      clearTimeout(timer);
      this.underWay.delete(attempt);
    }
  }
}
