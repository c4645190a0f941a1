import type { UndecidedFailure } from '../job/context.js';
import { backoffSpec, type BackoffSpec } from '../policy/backoff.js';
import { errorMatch, maxRetrySpec, retryCount, ruleId, type Policy, type Rule } from '../policy/policy.js';
import { options, positiveDuration } from '../policy/validation.js';
import { declarationsOn } from './declarations.js';

export type JobPolicy = Policy<UndecidedFailure>;
type JobBackoff = BackoffSpec<UndecidedFailure>;

const maxRetryOptions = options({ maxAge: positiveDuration });
const retryOnOptions = options({ maxRetry: retryCount, backoff: backoffSpec }, ['maxRetry']);

/** Lays the policy decorators of `layers` (classes and methods, the least specific first) over `base`. */
export function readPolicy(base: JobPolicy, layers: readonly object[], owner: string): JobPolicy {
  const policy = { ...base };
  for (const layer of layers) {
    const rules: Rule<UndecidedFailure>[] = [];
    const declarations = declarationsOn(layer);
    // The top setting wins: it was applied last, as one that is called by hand is.
    for (const { decorator, args } of declarations.toReversed()) {
      const path = `${owner}: @${decorator}`;
      if (decorator === 'MaxRetry') {
        policy.maxRetry = maxRetrySpec(args[0], path);
        policy.maxAgeMs = maxRetryOptions(args[1], path).maxAge ?? policy.maxAgeMs;
      } else if (decorator === 'Backoff') {
        policy.backoff = backoffSpec(args[0], path) as JobBackoff;
      }
    }
    for (const { decorator, args } of declarations) {
      const path = `${owner}: @${decorator}`;
      if (decorator === 'RetryOn' || decorator === 'DiscardOn') {
        const match = errorMatch(args[0], path);
        const retry = decorator === 'RetryOn' ? retryOnOptions(args[1] ?? {}, path) : undefined;
        const id = ruleId(match, [...policy.rules, ...rules]);
        rules.push({ id, match, retry: retry as Rule<UndecidedFailure>['retry'] });
      }
    }
    policy.rules = [...rules, ...policy.rules];
  }
  return policy;
}
