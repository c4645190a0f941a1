import type { ExchangeReply } from './contract/working.js';

/** A longer payload is read apart from its claim, since a server's routines copy whatever passes through them. */
export const INLINE_BYTES = 1024;

/**
 * Fills in the payloads that a claim left empty for being longer than `INLINE_BYTES`. `read` gives those of the jobs
 * that the claim still holds, by id. The others were cancelled or deleted in between, and leave room for more.
 *
 * `read` needs a deadline of its own: a job that blocked the event loop may have used up the claim's.
 */
export async function withLongPayloads(
  reply: ExchangeReply,
  read: (ids: string[]) => Promise<ReadonlyMap<string, string>>,
): Promise<ExchangeReply> {
  const ids = reply.jobs.filter(({ payload }) => payload === '').map(({ id }) => id);
  if (ids.length === 0) return reply;
  const payloads = await read(ids);
  const jobs = reply.jobs.flatMap((job) => {
    const payload = job.payload || payloads.get(job.id);
    return payload === undefined ? [] : { ...job, payload };
  });
  return jobs.length === reply.jobs.length ? { ...reply, jobs } : { ...reply, jobs, nextDueMs: 0 };
}
