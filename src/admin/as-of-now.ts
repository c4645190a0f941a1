import type { JobFilter } from './job-filter.js';
import type { JobAdmin } from './job.admin.js';
import { toSpan } from './moment.js';

/** Ends a filter's window at the store's present, so that a change which waits for a yes meets no job that came since. */
export async function asOfNow(admin: JobAdmin, filter: JobFilter = {}): Promise<JobFilter> {
  if (filter.ids) return filter;
  const stats = await admin.stats();
  const now = +stats.now;
  const [from, to] = (['from', 'to'] as const).map((end) =>
    (filter[end] ?? '') === '' ? undefined : toSpan(filter[end], end, now),
  );
  // A broker that cannot search has no windows, and one that begins later holds no job yet.
  if (!stats.capabilities.includes('search') || (from && from.first > now)) return filter;
  return { ...filter, to: Math.min(to?.last ?? now, now) };
}
