import type { Change, JobAdapter, StoredJob } from '../adapter/index.js';
import { boolean, callback, signal as abortSignal } from '../policy/validation.js';
import type { Scope } from './job-filter.js';
import { countOf, pagesOf } from './reading.js';

/** How far a change of many jobs has come. */
export interface BulkProgress {
  /** How many jobs matched when the call began. */
  total: number;
  /** How many it has met so far, and how many of those it changed. */
  matched: number;
  changed: number;
}

/** Options of every call that changes jobs. */
export interface BulkOptions {
  /** Counts the matching jobs and changes none. */
  dryRun?: boolean;
  /** Rejects the call, with the signal's reason, after the current batch. Calling again does the rest. */
  signal?: AbortSignal;
  /** Called after each batch. */
  onProgress?: (progress: BulkProgress) => void;
}

export const BULK_OPTIONS = {
  dryRun: boolean,
  signal: abortSignal,
  onProgress: callback<(progress: BulkProgress) => void>(),
};

/** What one kind of bulk call does with each job. */
export interface Plan {
  /** Whether a job is one that the call was meant for, rather than one that came back while it ran. */
  wants?(job: StoredJob): boolean;
  change(job: StoredJob): Change | Promise<Change>;
  /** Hears of the jobs that the store left as they were. */
  onSkipped?(jobs: StoredJob[]): Promise<void>;
}

/** Changes the jobs of a scope in batches. Each batch stands alone, so the work can stop anywhere. */
export async function changeAll(
  adapter: JobAdapter,
  scope: Scope,
  plan: Plan,
  { dryRun, signal, onProgress }: BulkOptions,
): Promise<{ matched: number; changed: number }> {
  signal?.throwIfAborted();
  const total = dryRun || onProgress ? await countOf(adapter, scope) : 0;
  if (dryRun) return { matched: total, changed: 0 };

  let [matched, changed] = [0, 0];
  for await (const page of pagesOf(adapter, scope)) {
    const jobs = page.filter((job) => plan.wants?.(job) ?? true);
    const changes: Change[] = [];
    for (const job of jobs) changes.push(await plan.change(job));
    signal?.throwIfAborted();
    if (jobs.length === 0) continue;

    const done = new Set(await adapter.update(changes));
    if (done.size < jobs.length) await plan.onSkipped?.(jobs.filter((job) => !done.has(job.id)));
    matched += jobs.length;
    changed += done.size;
    onProgress?.({ total, matched, changed });
  }
  return { matched, changed };
}
