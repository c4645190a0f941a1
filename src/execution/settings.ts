import type { Capability } from '../adapter/capability.js';
import type { RetentionRule } from '../adapter/contract/working.js';
import { priority, type JobDefaults } from '../decorators/read-job.js';
import type { JobPolicy } from '../decorators/read-policy.js';
import type { JobFailure } from '../job/context.js';
import { label } from '../job/labels.js';
import { backoffSpec } from '../policy/backoff.js';
import { JOB_POLICY, maxRetrySpec } from '../policy/policy.js';
import * as check from '../policy/validation.js';
import type { RetriableOptions } from './options.js';

export const DEFAULT_PRIORITY = 500;
export const DEFAULT_HOOK_TIMEOUT_MS = 30_000;

export interface WorkerSettings {
  concurrency: number;
  /** Queue → its own concurrency, if it has one. Absent: every queue is served. */
  queues?: ReadonlyMap<string, number | undefined>;
  exclude: readonly string[];
  shutdownTimeoutMs: number;
}

type Retention = RetentionRule & { keep: boolean };

const concurrency = check.integer(1, 100_000);

const queues: check.Check<Map<string, number | undefined>> = (value, path) => {
  const served = Array.isArray(value)
    ? new Map(
        check
          .listOf(label)(value, path)
          .map((name) => [name, undefined]),
      )
    : check.mapOf(label, concurrency)(value, path);
  return served.size > 0 ? served : check.refuse(path, 'at least one queue (to run no jobs, set worker: false)', value);
};

const workerOptions = check.options({
  concurrency,
  queues,
  exclude: check.listOf(label),
  shutdownTimeout: check.duration,
});

/** Checks worker options, and fills in what they leave out from `base`. */
export function workerSettings(value: unknown, path: string, base?: WorkerSettings): WorkerSettings {
  const given = workerOptions(value, path);
  return {
    concurrency: given.concurrency ?? base?.concurrency ?? 10,
    queues: given.queues ?? base?.queues,
    exclude: given.exclude ?? (given.queues ? undefined : base?.exclude) ?? [],
    shutdownTimeoutMs: given.shutdownTimeout ?? base?.shutdownTimeoutMs ?? 25_000,
  };
}

const retentionOptions = check.options({ age: check.duration, count: check.integer(0) });

const retention: check.Check<Retention> = (value, path) => {
  if (value !== 0 && typeof value !== 'object') check.refuse(path, '0 or { age, count }', value);
  const { age, count } = retentionOptions(value === 0 ? { count: 0 } : value, path);
  return { ageMs: age, count, keep: age !== 0 && count !== 0 };
};

const moduleOptions = check.options({
  adapter: check.anything,
  namespace: check.satisfying<string>(
    '1 to 48 letters, digits, "_" and "-", not starting with "-"',
    (value) => typeof value === 'string' && /^\w[\w-]{0,47}$/.test(value),
  ),
  worker: (value, path) => value !== false && workerSettings(value === true ? {} : value, path),
  defaults: check.options({
    maxRetry: maxRetrySpec,
    backoff: backoffSpec as check.Check<JobPolicy['backoff']>,
    timeout: check.timeout,
    priority,
    maxAge: check.positiveDuration,
    delay: check.duration,
  }),
  retention: check.options({ completed: retention, dead: retention }),
  maxPending: check.mapOf(label, check.integer(1)),
  maxPayloadBytes: check.integer(1, 64 * 1024 * 1024),
  hookTimeout: check.positiveDuration,
  onFailure: check.callback<(failure: JobFailure) => unknown>(),
});

/** The module's options, checked and with their defaults. */
export class Settings {
  readonly namespace: string;
  readonly worker: WorkerSettings | false;
  readonly defaults: JobDefaults;
  readonly retention: { completed: Retention; cancelled: Retention; dead: Retention };
  readonly maxPending?: ReadonlyMap<string, number>;
  readonly maxPayloadBytes: number;
  readonly hookTimeoutMs: number;
  readonly onFailure?: (failure: JobFailure) => unknown;
  /** What these options ask of the adapter. */
  readonly needs: Capability[] = [];

  constructor(options: RetriableOptions) {
    const given = moduleOptions(options, 'RetriableModule options');
    const { defaults = {}, retention: { completed, dead } = {} } = given;
    this.namespace = given.namespace ?? 'retriable';
    this.worker = given.worker ?? workerSettings({}, 'worker');
    this.defaults = {
      policy: {
        ...JOB_POLICY,
        maxRetry: defaults.maxRetry ?? JOB_POLICY.maxRetry,
        backoff: defaults.backoff ?? JOB_POLICY.backoff,
        maxAgeMs: defaults.maxAge,
      },
      priority: defaults.priority ?? DEFAULT_PRIORITY,
      timeoutMs: defaults.timeout ?? 30 * 60_000,
      delayMs: defaults.delay ?? 0,
    };
    const finished = completed ?? { ageMs: 24 * 3_600_000, count: 10_000, keep: true };
    this.retention = { completed: finished, cancelled: finished, dead: dead ?? { keep: true } };
    this.maxPending = given.maxPending?.size ? given.maxPending : undefined;
    this.maxPayloadBytes = given.maxPayloadBytes ?? 1024 * 1024;
    this.hookTimeoutMs = given.hookTimeout ?? DEFAULT_HOOK_TIMEOUT_MS;
    this.onFailure = given.onFailure;
    if (completed?.keep || dead) this.needs.push('retention');
    if (this.maxPending) this.needs.push('maxPending');
  }
}
