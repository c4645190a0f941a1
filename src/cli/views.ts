import { inspect } from 'node:util';
import ms from 'ms';
import type { FailureGroup, JobStats } from '../admin/index.js';
import { encode } from '../job/codec.js';
import { headline } from '../job/error-summary.js';
import type { JobRecord, StoredError } from '../job/record.js';
import { brief, rate, table, time, type Cell } from './format.js';
import { harmless } from './terminal.js';

const MAX_BREAKERS = 20;

/** A job for JSON output. What JSON would change, such as a Date or a BigInt, is in the form that the store holds. */
export function jobAsJson(job: JobRecord): unknown {
  const lossless = (value: unknown): unknown =>
    value === undefined ? undefined : JSON.parse(encode(value, `Job ${job.id}`, Infinity));
  return {
    ...job,
    payload: lossless(job.payload),
    result: lossless(job.result),
    progress: lossless(job.progress),
    steps: Object.fromEntries(Object.entries(job.steps).map(([name, value]) => [name, lossless(value) ?? null])),
  };
}

function section(title: string, head: string[], rows: Cell[][]): string[] {
  return rows.length > 0 ? [`${title}\n${table(head, rows)}`] : [];
}

function age(milliseconds: number): string | undefined {
  return milliseconds > 0 ? ms(milliseconds) : undefined;
}

export function statsView(stats: JobStats): string {
  const { now, queues, workers, breakers } = stats;
  const parts = [
    ...section(
      'Queues',
      ['QUEUE', 'PENDING', 'DUE', 'OLDEST DUE', 'RUNNING', 'COMPLETED', 'DEAD', 'CANCELLED', 'HELD BY'],
      queues.map((one) => [
        one.queue,
        one.pending,
        one.due,
        age(one.oldestDueMs),
        one.running,
        one.completed,
        one.dead,
        one.cancelled,
        [one.paused && 'paused', one.concurrency && `${one.concurrency} at once`, one.rate && rate(one.rate)]
          .filter(Boolean)
          .join(', '),
      ]),
    ),
    ...section(
      'Due jobs that no live worker will take',
      ['JOB', 'QUEUE', 'DUE', 'OLDEST DUE'],
      stats.unserved.map((one) => [one.name, one.queue, one.due, age(one.oldestDueMs)]),
    ),
    ...section(
      'Workers',
      ['HOST', 'PID', 'STARTED', 'RUNNING', 'QUEUES', 'SILENT FOR'],
      workers.map((one) => [
        one.host,
        String(one.pid),
        one.startedAt,
        one.running,
        brief(Object.keys(one.queues).join(', '), 60),
        one.silent ? age(+now - +one.beatAt) : undefined,
      ]),
    ),
    ...section(
      breakers.length > MAX_BREAKERS ? `Open breakers (${MAX_BREAKERS} of ${breakers.length})` : 'Open breakers',
      ['JOB', 'KEY', 'FAILURES', 'SHUT UNTIL'],
      breakers.slice(0, MAX_BREAKERS).map((one) => [one.name, one.key, one.failures, one.shutUntil]),
    ),
    ...section(
      'Schedules',
      ['JOB', 'CRON', 'ZONE', 'NEXT'],
      stats.schedules.map((one) => [one.name, one.cron, one.timeZone, one.nextAt]),
    ),
  ];
  if (queues.length === 0) parts.unshift('No jobs.');
  if (workers.length === 0 && stats.capabilities.includes('recovery')) parts.push('No worker is running.');
  return parts.join('\n\n');
}

export function listView(jobs: JobRecord[]): string {
  return table(
    ['ID', 'JOB', 'QUEUE', 'STATE', 'ATTEMPTS', 'DUE', 'FINISHED', 'LAST ERROR'],
    jobs.map(({ id, name, queue, state, attempts, runAt, finishedAt, errors }) => {
      const last = errors.at(-1);
      const error = last && brief(headline(last), 60);
      return [id, name, queue, state, attempts, finishedAt ? undefined : runAt, finishedAt, error];
    }),
  );
}

export function failuresView(groups: FailureGroup[]): string {
  return table(
    ['GROUP', 'DEAD', 'JOBS', 'FIRST', 'LAST', 'ERROR'],
    groups.map((one) => [
      one.group,
      one.count,
      brief(one.names.join(', '), 30),
      one.firstAt,
      one.lastAt,
      brief(one.error, 100),
    ]),
  );
}

function indented(title: string, text: string): string {
  return `${harmless(title)}\n${text.replace(/^/gm, '  ')}`;
}

function errorView({ attempt, at, reason, delayMs, name, message, stack, causes = [] }: StoredError): string {
  const summary = headline({ name, message });
  const lines = [stack?.includes(message) ? stack : [summary, stack].filter(Boolean).join('\n')];
  lines.push(...causes.map((cause) => `caused by ${headline(cause)}`));
  const wait = delayMs === undefined ? '' : ` (next run after ${ms(delayMs)})`;
  return indented(`Attempt ${attempt} failed at ${time(at)}: ${reason}${wait}`, lines.join('\n'));
}

export function jobView(job: JobRecord): string {
  const facts: [string, Cell][] = [
    ['Id', job.id],
    ['Job', job.name],
    ['Queue', job.queue],
    ['State', job.state],
    ['Priority', job.priority],
    ['Attempts', job.attempts],
    ['Lost runs', job.losses || undefined],
    ['Enqueued', job.enqueuedAt],
    ['Due', job.runAt],
    ['Finished', job.finishedAt],
    ['Batch', job.batch],
    ['Limit key', job.key],
    ['Unique key', job.unique],
    ['Group', job.group],
    ['Worker', job.worker],
    ['No result', job.resultError],
  ];
  const steps = Object.keys(job.steps).length > 0 ? job.steps : undefined;
  const values = Object.entries({ Payload: job.payload, Result: job.result, Progress: job.progress, Steps: steps });
  const whole = { depth: null, maxArrayLength: null, maxStringLength: null };
  return [
    table(
      [],
      facts.filter(([, value]) => value !== undefined),
    ),
    ...values
      .filter(([, value]) => value !== undefined)
      .map(([title, value]) => indented(title, inspect(value, whole))),
    ...job.errors.map(errorView),
  ].join('\n\n');
}
