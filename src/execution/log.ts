import { Logger } from '@nestjs/common';
import { headline, summarize } from '../job/error-summary.js';
import { printable } from '../job/labels.js';
import type { ErrorSummary } from '../job/record.js';
import type { Decision, Verdict } from '../policy/decide.js';

export const logger: Logger = new Logger('Retriable');

function cleanStack(stack: string | undefined): string | undefined {
  return stack?.split('\n').map(printable).join('\n');
}

/** Logs something that went wrong beside the work itself, and changed nothing. */
export function logProblem(what: string, thrown: unknown): void {
  const error = summarize(thrown);
  logger.error(`${what}: ${printable(headline(error))}`, cleanStack(error.stack));
}

export function logPolicyProblems(owner: string, { problems }: Verdict): void {
  for (const problem of problems) logProblem(`The policy of ${owner} failed, so the default applies`, problem);
}

export function logFailure(
  who: string,
  attempt: number,
  error: string,
  summary: ErrorSummary,
  decision: Decision,
): void {
  const failed = `${who} failed on attempt ${attempt} (${error}). ${decision.reason}`;
  if (decision.retry) logger.warn(`${failed}; waiting ${decision.delayMs} ms`);
  else logger.error(failed, cleanStack(summary.stack));
}
