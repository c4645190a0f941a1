import { headline } from '../job/error-summary.js';
import { failureGroup } from '../job/failure-group.js';
import { printable } from '../job/labels.js';
import type { StoredJob } from './contract/managing.js';

/** Describes a job that died without a worker of ours recording why, as if one had. */
export function foreignFailure(error: {
  name: string;
  message: string;
  attempt: number;
  at?: number;
  reason: string;
}): Pick<StoredJob, 'lastError' | 'history' | 'group'> {
  const lastError = printable(headline(error));
  return { lastError, history: JSON.stringify({ errors: [error], spent: {} }), group: failureGroup(lastError) };
}
