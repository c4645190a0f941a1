import { backoffSpec, type BackoffSpec } from './backoff.js';
import type { Decision } from './decide.js';
import { maxRetrySpec } from './policy.js';
import { callback, type Check, type Duration, options, positiveDuration, signal, timeout } from './validation.js';

/** What the function given to `retry()` is called with. */
export interface RetryContext {
  /** From 1. */
  readonly attempt: number;
  /** Aborts when this attempt times out, or the retries are cancelled. */
  readonly signal: AbortSignal;
}

/** A failed attempt of `retry()`. */
export interface RetryFailure {
  error: unknown;
  /** From 1. */
  attempt: number;
}

/**
 * How `retry()` ended: `'failed'` when the policy ran out, `'aborted'` by `NonRetriableError` or `retryIf`,
 * `'cancelled'` by `cancel()` or `signal`.
 */
export type RetryEnding = 'succeeded' | 'failed' | 'aborted' | 'cancelled';

/** Options of `retry()`. */
export interface RetryOptions {
  /** How many retries follow the first attempt, or a function that answers "retry again?". Default: 3. */
  maxRetry?: number | ((failure: RetryFailure) => boolean);
  /** Default: from 100 ms, doubling, ±25%. */
  backoff?: BackoffSpec<RetryFailure>;
  /** No retry starts later than this after the call. */
  maxAge?: Duration;
  /** An attempt that takes longer has its signal aborted, and fails with `JobTimeoutError`. Default: none. */
  timeout?: Duration | false;
  /** An error for which this is false is not retried. */
  // oxlint-disable-next-line typescript/no-explicit-any -- lets users write `(error) => error.status >= 500`
  retryIf?: (error: any, failure: RetryFailure) => boolean;
  /** Cancels the retries. The promise rejects with the signal's reason. */
  signal?: AbortSignal;
  /** Called, and awaited, after every failed attempt, the last too. */
  onFailure?: (failure: RetryFailure & { decision: Decision }) => unknown;
  /** Called, and awaited, before the wait for each retry. */
  onRetry?: (failure: RetryFailure & { decision: Extract<Decision, { retry: true }> }) => unknown;
  /** Called once, when the promise settles. */
  onEnd?: (end: { ending: RetryEnding; attempts: number; lastError: unknown }) => unknown;
}

export type CheckedRetryOptions = RetryOptions & { maxAge?: number; timeout?: number };

export const retryOptions = options({
  maxRetry: maxRetrySpec,
  backoff: backoffSpec,
  maxAge: positiveDuration,
  timeout,
  retryIf: callback(),
  signal,
  onFailure: callback(),
  onRetry: callback(),
  onEnd: callback(),
}) as Check<CheckedRetryOptions>;
