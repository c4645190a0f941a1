import { inspect, isDeepStrictEqual } from 'node:util';
import { headline } from '../job/error-summary.js';
import type { JobRecord } from '../job/record.js';

const PREVIEW_LENGTH = 240;

/** A job in a list: small, however large its payload and errors are. */
export interface JobRow extends Pick<
  JobRecord,
  'id' | 'name' | 'queue' | 'state' | 'attempts' | 'runAt' | 'finishedAt'
> {
  payload: string;
  error?: string;
}

/** A job on its own page, with the user's values as text. */
export interface JobDetail extends Omit<JobRecord<string, string>, 'steps' | 'progress'> {
  steps: [name: string, result: string][];
  progress?: string;
}

/** JSON where that is the whole truth, so that it can be copied. A Date, a Map or a BigInt is shown as Node shows it. */
function show(value: unknown): string {
  const json = JSON.stringify(value, (_, member: unknown) => (typeof member === 'bigint' ? null : member), 2);
  if (json !== undefined && isDeepStrictEqual(JSON.parse(json), value)) return json;
  return inspect(value, { depth: null, compact: false, maxArrayLength: null, maxStringLength: null });
}

export function toRow({ id, name, queue, state, attempts, runAt, finishedAt, payload, errors }: JobRecord): JobRow {
  const last = state === 'completed' ? undefined : errors.at(-1);
  const brief = { depth: 1, compact: true, breakLength: Infinity, maxArrayLength: 5, maxStringLength: PREVIEW_LENGTH };
  return {
    id,
    name,
    queue,
    state,
    attempts,
    runAt,
    finishedAt,
    payload: payload === undefined ? '' : inspect(payload, brief).slice(0, PREVIEW_LENGTH),
    error: last && headline(last).slice(0, PREVIEW_LENGTH),
  };
}

export function toDetail(job: JobRecord): JobDetail {
  return {
    ...job,
    payload: show(job.payload),
    result: job.result === undefined ? undefined : show(job.result),
    progress: job.progress === undefined ? undefined : show(job.progress),
    steps: Object.entries(job.steps).map(([name, result]) => [name, show(result)]),
  };
}
