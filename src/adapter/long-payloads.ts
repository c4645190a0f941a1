import { callTimeoutMs } from './contract/constants.js';
import type { ClaimedJob } from './contract/working.js';

/** A longer payload is read apart from its claim, since a server's routines copy whatever passes through them. */
export const INLINE_BYTES = 1024;

/**
 * Fills in the payloads that a claim left empty for being longer than `INLINE_BYTES`. `read` gives those of the jobs
 * that the claim still holds, by id. The others were cancelled or deleted in between, and are dropped. It has the time
 * that is left to the exchange, which began at `startedAt`.
 */
export async function withLongPayloads(
  jobs: ClaimedJob[],
  startedAt: number,
  read: (ids: string[], timeoutMs: number) => Promise<ReadonlyMap<string, string>>,
): Promise<ClaimedJob[]> {
  const ids = jobs.filter(({ payload }) => payload === '').map(({ id }) => id);
  if (ids.length === 0) return jobs;
  const payloads = await read(ids, Math.max(1, Math.round(startedAt + callTimeoutMs() - performance.now())));
  return jobs.flatMap((job) => {
    const payload = job.payload || payloads.get(job.id);
    return payload === undefined ? [] : { ...job, payload };
  });
}
