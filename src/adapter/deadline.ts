const SHORTEST_GRACE_MS = 100;
const MARGIN_MS = 100;

/** The server did not answer in time. */
export class DeadlineError extends Error {}

/**
 * Calls `expire` a little before `timeoutMs`, and returns the function that cancels it. It waits in two steps, because
 * after a blocked event loop timers fire before a reply that is waiting has been read.
 */
export function startDeadline(timeoutMs: number, expire: (error: DeadlineError) => void): () => void {
  const graceMs = Math.max(SHORTEST_GRACE_MS, Math.round(timeoutMs / 10));
  const fail = (): void => expire(new DeadlineError(`no answer in ${Math.round(timeoutMs)} ms`));
  let timer = setTimeout(() => (timer = setTimeout(fail, graceMs)), Math.max(0, timeoutMs - graceMs - MARGIN_MS));
  return () => clearTimeout(timer);
}

/** Settles as `work` does, or rejects with `DeadlineError`. */
export function withDeadline<T>(work: Promise<T>, timeoutMs: number): Promise<T> {
  return new Promise((resolve, reject) => void work.then(resolve, reject).finally(startDeadline(timeoutMs, reject)));
}
