import type { Change, JobAdapter, StoredJob } from '../adapter/index.js';
import { toRecord } from '../adapter/to-record.js';
import type { JobRegistry } from '../execution/job.registry.js';
import { storedPayload } from '../execution/stored-payload.js';
import { encode } from '../job/codec.js';
import { summarize } from '../job/error-summary.js';
import { PayloadError } from '../job/errors.js';
import { label } from '../job/labels.js';
import type { JobRecord } from '../job/record.js';
import { boolean, callback, MAX_DURATION_MS, options, rate, type Duration } from '../policy/validation.js';
import { BULK_OPTIONS, type BulkOptions, type Plan } from './bulk-change.js';

/** Options of `JobAdmin.replay`. */
export interface ReplayOptions<Payload = unknown> extends BulkOptions {
  /** Returns the mended payload of each job. It is checked as at enqueue, where this process defines the job. */
  payload?: (payload: Payload, job: JobRecord<Payload>) => unknown;
  /** The queue to replay into. By default each job keeps its own. */
  queue?: string;
  /** Spreads the jobs evenly, so that at most `max` of them fall due in any `per`. */
  rate?: { max: number; per: Duration };
  /** Keeps the results of finished steps, so that those do not run again. */
  keepSteps?: boolean;
}

/** What a replay did. */
export interface ReplayResult {
  matched: number;
  replayed: number;
  /** How many jobs were left as they were because another job holds their unique key. Absent if none was. */
  uniqueTaken?: number;
}

export const replayOptions = options({
  ...BULK_OPTIONS,
  payload: callback<NonNullable<ReplayOptions['payload']>>(),
  queue: label,
  rate,
  keepSteps: boolean,
});

/** The plan of one call to `replay`. */
export class Replay implements Plan {
  uniqueTaken = 0;
  private planned = 0;

  constructor(
    private readonly adapter: JobAdapter,
    private readonly registry: JobRegistry,
    private readonly maxPayloadBytes: number,
    private readonly options: ReturnType<typeof replayOptions>,
    private readonly finishedBy: number,
  ) {}

  wants(job: StoredJob): boolean {
    return (job.finishedAt ?? 0) <= this.finishedBy;
  }

  async change(job: StoredJob): Promise<Change> {
    const { rate: pace, queue, keepSteps = false } = this.options;
    const delayMs = pace ? Math.min(Math.floor((this.planned++ * pace.perMs) / pace.max), MAX_DURATION_MS) : 0;
    const payload = this.options.payload && (await this.mend(job, this.options.payload));
    return { id: job.id, type: 'replay', from: job.state, delayMs, keepSteps, queue, payload };
  }

  async onSkipped(jobs: StoredJob[]): Promise<void> {
    // A job is also skipped when someone else replayed or deleted it first. Those are no longer as they were read.
    const before = new Map(jobs.filter((job) => job.unique !== undefined).map((job) => [job.id, job.state]));
    if (before.size === 0) return;
    const after = await this.adapter.get([...before.keys()]);
    this.uniqueTaken += after.filter((job) => job.state === before.get(job.id)).length;
  }

  private async mend(job: StoredJob, mender: NonNullable<ReplayOptions['payload']>): Promise<string> {
    try {
      const record = toRecord(job);
      const mended = await mender(record.payload, record);
      if (mended === undefined && record.payload !== undefined) {
        throw new Error('the "payload" function returned nothing; it must return the payload to store');
      }
      const definition = this.registry.find(job.name);
      if (!definition) return encode(mended, 'payload', this.maxPayloadBytes);
      return (await storedPayload(definition, mended, this.maxPayloadBytes)).text;
    } catch (cause) {
      const reason = summarize(cause).message;
      throw new PayloadError(`The replay stopped at job ${job.id}, whose payload was not mended: ${reason}`, { cause });
    }
  }
}
