import { MAX_AHEAD_BYTES, MAX_BATCH } from './contract/constants.js';
import type { ClaimedJob, Want } from './contract/working.js';

// A broker's work for each command grows with the number of jobs that are held, so more than this is slower.
const MAX_AHEAD = 250;

/** The most jobs to claim for a want. */
function roomOf({ slots, ahead }: Want): number {
  return slots + Math.min(ahead, MAX_AHEAD);
}

/**
 * Claims from a broker that hands over one job for each command. A command that finds nothing costs as much as one that
 * does, so the commands go in growing batches, starting from what the source gave last time.
 */
export class Appetite {
  private readonly bySource = new Map<string, number>();

  /**
   * Calls `fetch` until `jobs` meets the want. That asks for `count` jobs, adds those that the worker is to run, and
   * returns how many it was handed. The answer is true if so many were passed over that the search was cut short.
   */
  async fill(
    source: string,
    want: Want,
    jobs: readonly ClaimedJob[],
    fetch: (count: number) => Promise<number>,
  ): Promise<boolean> {
    let [taken, bytes] = [0, 0];
    for (let batch = this.bySource.get(source) ?? 2; taken < 2 * MAX_BATCH; batch *= 4) {
      const count = Math.min(batch, (bytes < MAX_AHEAD_BYTES ? roomOf(want) : want.slots) - jobs.length);
      if (count <= 0) return false;
      const found = await fetch(count);
      taken += found;
      bytes = jobs.reduce((sum, job) => sum + job.payload.length, 0);
      // Large payloads keep the first batch small.
      const affordable = Math.ceil((MAX_AHEAD_BYTES * (jobs.length + 1)) / (bytes + 1));
      this.bySource.set(source, Math.max(2, Math.min(taken + 1, affordable)));
      if (found < count) return false;
    }
    return true;
  }
}
