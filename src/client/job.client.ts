import { Inject, Injectable } from '@nestjs/common';
import type { InsertResult, NewJob } from '../adapter/contract/inserting.js';
import { encodeMeta } from '../execution/job-meta.js';
import { JobRunner } from '../execution/job.runner.js';
import { newJob, type Placement, type Target } from '../execution/new-job.js';
import { andThen, applySchemaToPicked, type StoredPayload } from '../execution/stored-payload.js';
import { newId } from '../job/id.js';
import { label } from '../job/labels.js';
import { ConfigurationError } from '../policy/errors.js';
import * as check from '../policy/validation.js';
import { encodePayload, encodePayloads } from './encode-payloads.js';
import { checkEnqueueOptions, NO_OPTIONS, type CheckedOptions, type EnqueueOptions } from './enqueue-options.js';
import { Inserter } from './inserter.js';
import { runInCaller, type QueuedForRetry } from './run-in-caller.js';
import { Waiter } from './waiter.js';

const MAX_MANY = 100_000;

/** What a job class makes. */
export interface Performer {
  perform(...args: never[]): unknown;
}

/** A job class. */
export type JobClass<J extends Performer = Performer> = abstract new (...args: never[]) => J;

/** The type of the first parameter of a job's `perform`. */
export type PayloadOf<J extends Performer> = Parameters<J['perform']>[0];

/** What a job's `perform` resolves to. */
export type ResultOf<J extends Performer> = Awaited<ReturnType<J['perform']>>;

/** The payload may be left out where `perform` can do without. */
type PayloadAnd<J extends Performer, Options> =
  undefined extends PayloadOf<J>
    ? [payload?: PayloadOf<J>, options?: Options]
    : [payload: PayloadOf<J>, options?: Options];

/** Options of `enqueueMany`. */
export interface EnqueueManyOptions extends Omit<EnqueueOptions, 'id'> {
  /** One id for each payload, such as the `ids` of an `EnqueueError`. */
  ids?: readonly string[];
}

/** Options of `wait`. */
export interface WaitOptions {
  /** After this long, `wait` rejects with `WaitTimeoutError`. Default: no limit. */
  timeout?: check.Duration;
  signal?: AbortSignal;
}

const waitOptions = check.options({ timeout: check.duration, signal: check.signal });
const performOptions = check.options({ enqueueOnFailure: check.boolean });

/** Enqueues jobs, and waits for them. */
@Injectable()
export class JobClient {
  private readonly inserter: Inserter;
  private readonly waiter: Waiter;

  /** @internal */
  constructor(@Inject(JobRunner) private readonly runner: JobRunner) {
    this.inserter = new Inserter(runner.store, runner.settings.maxPending);
    this.waiter = new Waiter(runner);
  }

  /**
   * Resolves once the job is stored, or rejects within 5 s. Where it is not known whether the job was stored, the
   * `EnqueueError` has the `id` to try again with. A name that this process does not know needs `queue`.
   */
  enqueue<J extends Performer>(job: JobClass<J>, ...args: PayloadAnd<J, EnqueueOptions>): Promise<InsertResult>;
  enqueue(name: string, payload?: unknown, options?: EnqueueOptions): Promise<InsertResult>;
  enqueue(job: JobClass | string, payload?: unknown, options?: EnqueueOptions): Promise<InsertResult> {
    try {
      const checked = checkEnqueueOptions(options);
      const target = this.target(job, checked);
      const alone = checked.transaction !== undefined || this.runner.store.adapter.manual;
      return this.placed(target, 1, checked, (placement) => {
        const store = (stored: StoredPayload): Promise<InsertResult> => {
          const built = newJob(target, stored, placement);
          return alone ? this.insert([built], checked).then(([result]) => result) : this.inserter.one(built);
        };
        return andThen(
          encodePayload(target, payload, this.runner.settings.maxPayloadBytes),
          store,
        ) as Promise<InsertResult>;
      });
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Stores up to 100,000 jobs, all or none, and answers for each in order. */
  enqueueMany<J extends Performer>(
    job: JobClass<J>,
    payloads: readonly PayloadOf<J>[],
    options?: EnqueueManyOptions,
  ): Promise<InsertResult[]>;
  enqueueMany(name: string, payloads: readonly unknown[], options?: EnqueueManyOptions): Promise<InsertResult[]>;
  async enqueueMany(
    job: JobClass | string,
    payloads: readonly unknown[],
    { ids, ...options }: EnqueueManyOptions = {},
  ): Promise<InsertResult[]> {
    if (!Array.isArray(payloads) || payloads.length > MAX_MANY) {
      check.refuse('The payloads of enqueueMany', `an array of at most ${MAX_MANY}`, payloads);
    }
    const checked = checkEnqueueOptions(options);
    const target = this.target(job, checked);
    const idList = this.idsOf(ids, payloads.length, checked);
    if (payloads.length === 0) return [];
    const encoded = encodePayloads(target, payloads, this.runner.settings.maxPayloadBytes);
    const stored = Array.isArray(encoded) ? encoded : await encoded;
    return this.placed(target, payloads.length, checked, (placement) => {
      const jobs = stored.map((item, i) => newJob(target, item, idList ? { ...placement, id: idList[i] } : placement));
      return this.insert(jobs, checked);
    });
  }

  /** Resolves to a job's result. Rejects with `JobFailedError` if it is dead or cancelled, or `JobNotFoundError`. */
  async wait<Result = unknown>(id: string, options: WaitOptions = {}): Promise<Result> {
    const { store } = this.runner;
    const { timeout, signal } = waitOptions(options, 'wait options');
    store.require('lookup', 'jobs.wait');
    if (!store.isOpen) await store.open();
    return this.waiter.wait(label(id, 'The id to wait for'), timeout, signal) as Promise<Result>;
  }

  /**
   * Runs the job in the caller, with its hooks but outside its limits, and ends as that run does. With
   * `enqueueOnFailure`, a failure that the policy would retry is stored instead, and gives a `QueuedForRetry`.
   */
  performNow<J extends Performer>(
    job: JobClass<J>,
    ...args: PayloadAnd<J, { enqueueOnFailure?: false }>
  ): Promise<ResultOf<J>>;
  performNow<J extends Performer>(
    job: JobClass<J>,
    payload: PayloadOf<J>,
    options: { enqueueOnFailure: boolean },
  ): Promise<ResultOf<J> | QueuedForRetry>;
  async performNow(job: JobClass, payload?: unknown, options: object = {}): Promise<unknown> {
    const { runner } = this;
    const { enqueueOnFailure: mayRetry = false } = performOptions(options, 'performNow options');
    const definition = runner.registry.get(job);
    if (mayRetry) {
      runner.store.require('history', 'performNow with enqueueOnFailure');
      const built = newJob(definition, await encodePayload(definition, payload, runner.settings.maxPayloadBytes), {});
      return runInCaller(runner, built, { payload, mayRetry }, (retry) => this.inserter.one(retry));
    }
    await applySchemaToPicked(definition, payload);
    const { name, queue, priority } = definition;
    return runInCaller(runner, { id: newId(), name, queue, priority, payload: '', delayMs: 0 }, { payload, mayRetry });
  }

  /** Answers the calls that are under way. @internal */
  close(): Promise<void> {
    this.waiter.close();
    return this.inserter.drain();
  }

  private get runsInline(): boolean {
    return this.runner.store.adapter.name === 'inline';
  }

  private target(job: JobClass | string, { placement: { queue }, needs }: CheckedOptions): Target {
    const { registry, store, settings } = this.runner;
    if (typeof job !== 'string' && typeof job !== 'function') check.refuse('The job', 'a job class or its name', job);
    const target = typeof job === 'function' || this.runsInline ? registry.get(job) : registry.find(job);
    for (const capability of needs) store.require(capability, `This enqueue of ${target?.name ?? String(job)}`);
    if (target) return target;
    const name = label(job, "The job's name");
    if (queue !== undefined) return { ...settings.defaults, name, queue };
    const suggestion = check.suggest(name, this.runner.repertoire.names);
    throw new ConfigurationError(
      `No job here is named "${name}". If another process runs it, give its queue. ${suggestion}`,
    );
  }

  private idsOf(ids: unknown, count: number, { placement }: CheckedOptions): string[] | undefined {
    if (placement.id !== undefined)
      throw new ConfigurationError('enqueueMany takes "ids", one for each payload, not "id".');
    if (placement.unique && count > 1) {
      throw new ConfigurationError('One unique key would keep only the first of these jobs. Use @Job({ unique }).');
    }
    if (ids === undefined) return undefined;
    this.runner.store.require('atomic', 'enqueueMany with ids');
    const list = check.listOf(label)(ids, 'enqueue options.ids');
    return list.length === count
      ? list
      : check.refuse('The number of ids', `${count}, one for each payload`, list.length);
  }

  /** Calls `store` with the options' placement, and with the trace context if there is a tracer. */
  private placed<T>(
    target: Target,
    count: number,
    checked: CheckedOptions,
    store: (placement: Placement) => Promise<T>,
  ): Promise<T> {
    const { tracer } = this.runner;
    const { placement, meta } = checked;
    if (!tracer) return store(checked === NO_OPTIONS ? placement : { ...placement, meta: encodeMeta(meta) });
    return tracer.enqueue({ name: target.name, queue: placement.queue ?? target.queue, count }, async (carrier) => {
      const trace = this.runner.store.can('history') || this.runsInline ? carrier : undefined;
      return store({ ...placement, meta: encodeMeta({ ...meta, trace }) });
    });
  }

  private async insert(jobs: readonly NewJob[], { transaction }: CheckedOptions): Promise<InsertResult[]> {
    if (!this.runsInline) return this.inserter.track(this.inserter.many(jobs, transaction));
    for (const job of jobs) await runInCaller(this.runner, job);
    return jobs.map(({ id }) => ({ id, duplicate: false }));
  }
}
