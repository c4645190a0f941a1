import type { JobState } from '../job/record.js';
import type { Selection, StoredJob, Tally } from './contract/managing.js';

const folded = (text = ''): string => text.replace(/[A-Z]+/g, (letters) => letters.toLowerCase());

export function isFinished(state: JobState): state is Exclude<JobState, 'pending' | 'running'> {
  return state !== 'pending' && state !== 'running';
}

/** What a store does with a selection, for jobs that have been read already. */
export function matches(job: StoredJob, selection: Selection): boolean {
  const { state, names, queues, batches, key, group, error, from, to } = selection;
  const at = job.finishedAt ?? job.enqueuedAt;
  return (
    job.state === state &&
    (!names || names.includes(job.name)) &&
    (!queues || queues.includes(job.queue)) &&
    (!batches || (job.batch !== undefined && batches.includes(job.batch))) &&
    (key === undefined || job.key === key) &&
    (group === undefined || job.group === group) &&
    (error === undefined || folded(job.lastError).includes(folded(error))) &&
    at >= (from ?? at) &&
    at <= (to ?? at)
  );
}

/** The conditions that a selection sets, besides its state. */
export function conditionsOf(selection: Selection): string[] {
  return Object.entries(selection).flatMap(([key, value]) => (key === 'state' || value === undefined ? [] : key));
}

type Counted = Pick<StoredJob, 'queue' | 'name' | 'group' | 'state' | 'runAt' | 'finishedAt'>;

/** Counts jobs that have been read, a page at a time, as `tally` does. */
export async function tallyJobs(pages: AsyncIterable<Counted[]> | Counted[][], now = Date.now()): Promise<Tally[]> {
  const rows = new Map<string, Tally>();
  for await (const jobs of pages) {
    for (const { queue, name, group, state, runAt, finishedAt } of jobs) {
      const key = `${queue}\n${name}\n${group}`;
      const row = rows.get(key) ?? { queue, name, group, count: 0, ...(state === 'pending' && { due: 0 }) };
      rows.set(key, row);
      row.count++;
      if (finishedAt !== undefined) {
        row.firstAt = Math.min(row.firstAt ?? finishedAt, finishedAt);
        row.lastAt = Math.max(row.lastAt ?? finishedAt, finishedAt);
      } else if (row.due !== undefined && runAt <= now) {
        row.due++;
        row.oldestDueAt = Math.min(row.oldestDueAt ?? runAt, runAt);
      }
    }
  }
  return [...rows.values()];
}
