import type { Decision } from '../policy/decide.js';
import type { ErrorSummary, StoredError } from './record.js';

const LAST_ERRORS = 10;

/** A job's past failures, in the form that is stored as JSON. */
export interface History {
  errors: (Omit<StoredError, 'at'> & { at: number })[];
  /** Retries spent, by the id of each `@RetryOn` rule. */
  spent: Record<string, number>;
}

export function parseHistory(text: string | undefined): History {
  return text ? (JSON.parse(text) as History) : { errors: [], spent: {} };
}

/** Adds a failure, keeping the first error and the last ten. A retry under a rule spends that rule's budget. */
export function withFailure(
  { errors, spent }: History,
  summary: ErrorSummary,
  { attempt, decision }: { attempt: number; decision: Decision },
  at: number,
  matchedRule?: string,
): History {
  const delayMs = decision.retry ? decision.delayMs : undefined;
  const rule = decision.retry ? matchedRule : undefined;
  const error = { ...summary, attempt, at, reason: decision.reason, delayMs };
  return {
    errors: [...errors, error].toSpliced(1, errors.length - LAST_ERRORS),
    spent: rule === undefined ? spent : { ...spent, [rule]: (Object.hasOwn(spent, rule) ? spent[rule] : 0) + 1 },
  };
}

export function errorsOf(history: History): StoredError[] {
  return history.errors.map((error) => ({ ...error, at: new Date(error.at) }));
}
