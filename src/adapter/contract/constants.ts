/** A worker that has been silent for longer than this is dead, if its presence is gone too. */
export const SILENT_MS = 3_000;

/** A worker that has been silent for longer than this is dead, whatever its presence. */
export const GONE_MS = 60_000;

/** From this many losses on, a job is suspected of killing its process. */
export const SUSPECT_LOSSES = 2;

/** The most outcomes, claims, ids or changes in one call. */
export const MAX_BATCH = 1_000;

/** Claiming ahead stops once the payloads of a reply are this long. */
export const MAX_AHEAD_BYTES = 2 * 1024 * 1024;

/** Past this much, a reply leaves even free slots for the next exchange. It bounds memory, and the time of a call. */
export const MAX_CLAIM_BYTES = 2 * MAX_AHEAD_BYTES;

/** How long a store keeps the counts of runs by minute. */
export const THROUGHPUT_MS = 6 * 3_600_000;

/** How long a gate remembers failures after its last failure or cooldown. */
export const BREAKER_MEMORY_MS = 3_600_000;

/** How long one call may wait for the server: 4 s, and 0.2 ms more for each job past the first thousand. */
export function callTimeoutMs(jobs = 0): number {
  return 4_000 + Math.max(0, jobs - MAX_BATCH) / 5;
}
