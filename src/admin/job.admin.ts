import { Inject, Injectable } from '@nestjs/common';
import type { Capability, JobAdapter, StoredJob } from '../adapter/index.js';
import { JobStore } from '../adapter/job.store.js';
import { toRecord } from '../adapter/to-record.js';
import { JobRegistry, type JobDescription } from '../execution/job.registry.js';
import { Settings } from '../execution/settings.js';
import { label } from '../job/labels.js';
import { JOB_STATES, type JobRecord } from '../job/record.js';
import { ConfigurationError } from '../policy/errors.js';
import { duration, integer, options, rate, satisfying, type Check, type Duration } from '../policy/validation.js';
import { BULK_OPTIONS, changeAll, type BulkOptions, type Plan } from './bulk-change.js';
import { failuresOf, type FailureGroup } from './failures.js';
import { toScope, type FilterUse, type JobFilter, type Scope } from './job-filter.js';
import { countOf, findPage } from './reading.js';
import { Replay, replayOptions, type ReplayOptions, type ReplayResult } from './replay.js';
import { statsOf, type JobStats } from './stats.js';

/** Options of `JobAdmin.find`. */
export interface FindOptions {
  /** The most jobs in the page. By default 100. */
  limit?: number;
  /** From the page before. */
  cursor?: string;
  /** Ends a long search after about this time, with what it has found, perhaps nothing, and a cursor to go on from. */
  timeLimit?: Duration;
}

/** One page of `JobAdmin.find`. */
export interface JobPage {
  jobs: JobRecord[];
  /** Pass it back with the same filter for the next page. Absent on the last. */
  cursor?: string;
}

/** Limits on a whole queue, across all workers. A key that is left out stays as it is, and `null` lifts that limit. */
export interface QueueLimits {
  concurrency?: number | null;
  rate?: { max: number; per: Duration } | null;
}

function orNull<T>(check: Check<T>): Check<T | null> {
  return (value, path) => (value === null ? null : check(value, path));
}

const findOptions = options({
  timeLimit: duration,
  limit: integer(1),
  cursor: satisfying<string>('the cursor of an earlier page', (value) => typeof value === 'string'),
});
const failuresOptions = options({ limit: integer(1) });
const queueLimits = options({ concurrency: orNull(integer(1)), rate: orNull(rate) });
const bulkOptions = options(BULK_OPTIONS);

/** Finds, counts and changes stored jobs, and pauses and limits queues. */
@Injectable()
export class JobAdmin {
  /** @internal */
  constructor(
    @Inject(JobStore) private readonly store: JobStore,
    @Inject(JobRegistry) private readonly registry: JobRegistry,
    @Inject(Settings) private readonly settings: Settings,
  ) {}

  /** The job with this id, if there is one. */
  async get<Payload = unknown, Result = unknown>(id: string): Promise<JobRecord<Payload, Result> | undefined> {
    const adapter = await this.open('lookup', 'admin.get');
    const [job] = await adapter.get([label(id, 'admin.get(id)')]);
    return job && (toRecord(job) as JobRecord<Payload, Result>);
  }

  /** A page of matching jobs, state by state. Finished jobs come latest first. */
  async find(filter?: JobFilter, page: FindOptions = {}): Promise<JobPage> {
    const checked = findOptions(page, 'admin.find(options)');
    const { adapter, scope } = await this.select('search', filter, { call: 'admin.find', states: JOB_STATES });
    const found = await findPage(adapter, scope, checked);
    return { ...found, jobs: found.jobs.map((job) => toRecord(job)) };
  }

  /** How many jobs match. */
  async count(filter?: JobFilter): Promise<number> {
    const { adapter, scope } = await this.select('count', filter, { call: 'admin.count', states: JOB_STATES });
    return countOf(adapter, scope);
  }

  /** Queues, workers, limits, breakers, schedules and throughput. */
  async stats(): Promise<JobStats> {
    const adapter = await this.open('count', 'admin.stats');
    return statsOf(
      adapter,
      this.registry.all.map(({ queue }) => queue),
    );
  }

  /** The matching dead jobs, grouped by their last error: the `limit` (100) largest groups, largest first. */
  async failures(filter?: JobFilter, page: { limit?: number } = {}): Promise<FailureGroup[]> {
    const { limit = 100 } = failuresOptions(page, 'admin.failures(options)');
    const { adapter, scope } = await this.select('search', filter, { call: 'admin.failures', states: ['dead'] });
    return failuresOf(adapter, scope, limit);
  }

  /** The jobs that this process defines. */
  definitions(): JobDescription[] {
    return this.registry.describe();
  }

  /**
   * Makes dead jobs, or the finished jobs of an explicit `state`, pending again under the same id, as if they had
   * never run. A job that dies again during the call is not replayed twice.
   */
  async replay<Payload = unknown>(filter: JobFilter, how: ReplayOptions<Payload> = {}): Promise<ReplayResult> {
    const checked = replayOptions(how, 'admin.replay(options)');
    const { adapter, scope } = await this.select('replay', filter, {
      call: 'admin.replay',
      states: ['dead', 'completed', 'cancelled'],
      defaultStates: ['dead'],
      changes: true,
    });
    // Within one state, paging goes back in time and cannot meet a job twice. In the next state it could.
    const finishedBy = scope.selections.length > 1 ? (await adapter.inspect()).now : Infinity;
    const plan = new Replay(adapter, this.registry, this.settings.maxPayloadBytes, checked, finishedBy);
    const { matched, changed } = await changeAll(adapter, scope, plan, checked);
    return { matched, replayed: changed, ...(plan.uniqueTaken > 0 && { uniqueTaken: plan.uniqueTaken }) };
  }

  /** Cancels pending and running jobs. A running job's `signal` is aborted. */
  async cancel(filter: JobFilter, how: BulkOptions = {}): Promise<{ matched: number; cancelled: number }> {
    const { keep } = this.settings.retention.cancelled;
    const { matched, changed } = await this.manage('admin.cancel', ['pending', 'running'], filter, how, {
      change: ({ id }) => ({ id, type: 'cancel', keep }),
    });
    return { matched, cancelled: changed };
  }

  /** Makes pending jobs due now, whether they are scheduled or wait for a retry. Pauses and limits still hold. */
  async runNow(filter: JobFilter, how: BulkOptions = {}): Promise<{ matched: number; hastened: number }> {
    const { now } = await (await this.open('manage', 'admin.runNow')).inspect();
    // A hastened job that fails is pending again. Hastening it again and again would use up its retries.
    const failedSince = (job: StoredJob): boolean => job.attempts > 0 && Number(toRecord(job).errors.at(-1)?.at) > now;
    const { matched, changed } = await this.manage('admin.runNow', ['pending'], filter, how, {
      wants: (job) => !failedSince(job),
      change: ({ id }) => ({ id, type: 'runNow' }),
    });
    return { matched, hastened: changed };
  }

  /** Removes jobs for good, in any state unless the filter names one. A running job's `signal` is aborted. */
  async delete(filter: JobFilter, how: BulkOptions = {}): Promise<{ matched: number; deleted: number }> {
    const { matched, changed } = await this.manage('admin.delete', JOB_STATES, filter, how, {
      change: ({ id, state }) => ({ id, type: 'delete', from: state }),
    });
    return { matched, deleted: changed };
  }

  /** Stops every worker from starting jobs of this queue. Running jobs finish, and enqueueing goes on. */
  async pause(queue: string): Promise<void> {
    const adapter = await this.open('pause', 'admin.pause');
    await adapter.configure(label(queue, 'admin.pause(queue)'), { paused: true });
  }

  /** Ends a pause. */
  async resume(queue: string): Promise<void> {
    const adapter = await this.open('pause', 'admin.resume');
    await adapter.configure(label(queue, 'admin.resume(queue)'), { paused: false });
  }

  /** Limits a queue across all workers, until the limit is lifted. */
  async limit(queue: string, limits: QueueLimits): Promise<void> {
    const settings = queueLimits(limits, 'admin.limit(limits)');
    if (Object.keys(settings).length === 0) {
      throw new ConfigurationError('admin.limit(limits) needs "concurrency" or "rate". Set one to null to lift it.');
    }
    const adapter = await this.open('limits', 'admin.limit');
    await adapter.configure(label(queue, 'admin.limit(queue)'), settings);
  }

  private async open(capability: Capability, call: string): Promise<JobAdapter> {
    this.store.require(capability, call);
    return this.store.open();
  }

  private async select(
    capability: Capability,
    filter: JobFilter | undefined,
    use: FilterUse,
  ): Promise<{ adapter: JobAdapter; scope: Scope }> {
    const adapter = await this.open(capability, use.call);
    return { adapter, scope: toScope(filter, use, this.registry, this.store.now()) };
  }

  private async manage(
    call: string,
    states: FilterUse['states'],
    filter: JobFilter,
    how: BulkOptions,
    plan: Plan,
  ): Promise<{ matched: number; changed: number }> {
    const checked = bulkOptions(how, `${call}(options)`);
    const { adapter, scope } = await this.select('manage', filter, { call, states, changes: true });
    return changeAll(adapter, scope, plan, checked);
  }
}
