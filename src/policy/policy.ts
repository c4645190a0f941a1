import { type BackoffData, type BackoffSpec, DEFAULT_CURVE } from './backoff.js';
import { callback, type Check, listOf, options, refuse, satisfying } from './validation.js';

/** A class whose instances are thrown. */
export type ErrorClass = abstract new (...args: never[]) => unknown;

/** Which errors a rule is for: a class with its subclasses, several classes, or those that pass a test. */
// oxlint-disable-next-line typescript/no-explicit-any -- lets users write `(error) => error.status === 429`
export type ErrorMatch = ErrorClass | readonly ErrorClass[] | { when: (error: any) => boolean };

/** `@RetryOn`, or `@DiscardOn` when there is no `retry`. */
export interface Rule<F> {
  /** What the retries that it spends are stored under. */
  id: string;
  match: ErrorMatch;
  retry?: { maxRetry: number; backoff?: BackoffSpec<F> };
}

/** Everything that decides what follows a failure of type `F`. */
export interface Policy<F> {
  maxRetry: number | ((failure: F) => boolean);
  backoff: BackoffSpec<F>;
  /** No retry starts later than this after the first run was due. */
  maxAgeMs?: number;
  /** A subclass's first, then in written order. */
  rules: readonly Rule<F>[];
  /** An error that asks for a longer wait ends the retries. */
  maxRetryAfterMs?: number;
  /** Stands in for a callback that throws or returns nonsense. Default: the values of `JOB_POLICY`. */
  fallback?: Limits;
}

interface Limits {
  maxRetry: number;
  backoff: BackoffData;
}

function defaults(limits: Limits): Readonly<Limits & { rules: readonly never[]; fallback: Limits }> {
  return Object.freeze({ ...limits, rules: [], fallback: limits });
}

export const JOB_POLICY = defaults({ maxRetry: 25, backoff: DEFAULT_CURVE });

/** For retries that a caller waits for. */
export const IN_PROCESS_POLICY = defaults({ maxRetry: 3, backoff: { ...DEFAULT_CURVE, delay: 100 } });

export const retryCount: Check<number> = satisfying(
  'a whole number of 0 or more, or Infinity',
  (value) => value === Infinity || (Number.isInteger(value) && (value as number) >= 0),
);

/** A count, or a function that answers "retry again?". */
export const maxRetrySpec: Check<Policy<unknown>['maxRetry']> = (value, path) =>
  typeof value === 'function' ? (value as () => boolean) : retryCount(value, path);

/** The main budget as a count. A function sets no limit that is known ahead. */
export function maxRetryOf({ maxRetry }: Policy<never>): number {
  return typeof maxRetry === 'number' ? maxRetry : Infinity;
}

// A predicate is a function too, and taken for a class it would never match.
const errorClass = satisfying<ErrorClass>(
  'an error class (write a test as { when: (error) => boolean })',
  (value) =>
    typeof value === 'function' &&
    ('message' in Object(value.prototype) || Function.prototype.toString.call(value).startsWith('class')),
);

const errorTest = options({ when: callback<(error: unknown) => boolean>() }, ['when']);

export const errorMatch: Check<ErrorMatch> = (value, path) => {
  if (!Array.isArray(value)) return (typeof value === 'object' ? errorTest : errorClass)(value, path);
  return value.length > 0 ? listOf(errorClass)(value, path) : refuse(path, 'at least one error class', value);
};

/** The classes that a match names: none for a `when`. */
export function classesOf(match: ErrorMatch): readonly ErrorClass[] {
  if (typeof match === 'function') return [match];
  return isTest(match) ? [] : match;
}

export function isTest(match: ErrorMatch): match is Extract<ErrorMatch, { when: unknown }> {
  return typeof match === 'object' && !Array.isArray(match);
}

/** An id that a deploy keeps: the names of the classes, or the position among the `when` rules. */
export function ruleId(match: ErrorMatch, earlierRules: readonly { id: string }[]): string {
  const names = classesOf(match).map((type) => type.name || 'anonymous');
  const base = names.sort().join('|') || 'when';
  for (let position = 1; ; position++) {
    const id = position === 1 && names.length > 0 ? base : `${base}#${position}`;
    if (!earlierRules.some((rule) => rule.id === id)) return id;
  }
}
