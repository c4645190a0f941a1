import type { ClaimedJob, Want } from './contract/working.js';

/** A reply's `nextDueMs`, given the time until the store's next timer: it has none if `jobs` fill every want. */
export function nextDue(wants: readonly Want[], jobs: readonly ClaimedJob[], waitMs: number): number | undefined {
  const wanted = wants.reduce((sum, { slots, ahead }) => sum + slots + ahead, 0);
  return jobs.length < wanted && waitMs < Infinity ? waitMs : undefined;
}
