import type { Job, JobsOptions, Queue } from 'bullmq';
import type { JobState } from '../../job/record.js';
import { redact } from '../../policy/redact.js';
import type { NewJob } from '../contract/inserting.js';
import type { StoredJob } from '../contract/managing.js';
import type { Outcome, StartedJob } from '../contract/working.js';
import { foreignFailure } from '../foreign-failure.js';
import { parseJson } from '../parse-json.js';

// A BullMQ job's data is the payload and nothing else, so that plain workers and tools can read it. The rest is kept
// in the three places that BullMQ's API lets a worker write to: the options, the stack traces and the progress.
const VERSION = 1;
const TRACE_MARK = 'nestjs-retriable ';

/** In the job's options: what is fixed at enqueue. */
interface Origin extends Pick<NewJob, 'meta' | 'batch' | 'begun'> {
  v: number;
}

/** The last of the job's stack traces. It is written by the same script that records the failure. */
interface Failure {
  v: number;
  attempts: number;
  /** BullMQ's own count at that time. */
  made: number;
  history: string;
  group?: string;
  runAt?: number;
  /** The replay that it came after. */
  replay?: string;
}

/** In the job's progress. BullMQ's retry keeps stack traces and stalls, so this says which of them are in the past. */
export interface ReplayMark {
  v: number;
  id: string;
  dueAt: number;
  stalls: number;
  /** When the job had finished. While it still has this time, the replay has not happened. */
  finishedOn?: number;
}

/** A job with the stored text of its data and result, which need not be valid JSON. */
export type BullJob = Job & { opts: { retriable?: Origin }; texts: { data: string; result?: string } };

/** What `Queue.addBulk` takes for one of our jobs. */
export function toBullJob(queue: Queue, job: NewJob): { name: string; data: unknown; opts: JobsOptions } {
  const { id, name, priority, meta, batch, begun } = job;
  const retriable: Origin = { v: VERSION, meta, batch, begun };
  const delay = Math.max(0, job.runAt === undefined ? job.delayMs : job.runAt - Date.now());
  // BullMQ numbers a job whose id it would refuse, or would take for one of the queue's own keys.
  const jobId = /:|^-?\d+$/.test(id) || Object.hasOwn(queue.keys, id) ? undefined : id;
  const opts = { jobId, priority, delay, retriable };
  return { name, data: JSON.parse(job.payload), opts };
}

/** BullMQ's ids are unique only within a queue, so those that we did not choose have their queue in front. */
export function idOf(job: Pick<BullJob, 'id' | 'opts' | 'queueName'>): string {
  return job.opts.retriable && job.opts.jobId ? job.id! : `${job.queueName}:${job.id}`;
}

export function markOf(job: BullJob): ReplayMark | undefined {
  return (job.progress as { retriable?: ReplayMark } | null)?.retriable;
}

/** The progress to give a job that is being replayed. */
export function replayMark(job: BullJob, id: string, dueAt: number): { retriable: ReplayMark } {
  return { retriable: { v: VERSION, id, dueAt, stalls: job.stalledCounter, finishedOn: job.finishedOn } };
}

function lastFailure(job: BullJob): Failure | undefined {
  const trace = job.stacktrace?.findLast((one) => String(one).startsWith(TRACE_MARK));
  // Where a tool has cut it short, BullMQ's own count of attempts still holds.
  return trace ? (parseJson(trace.slice(TRACE_MARK.length)) as Failure | undefined) : undefined;
}

/** Whether a later release wrote to the job. */
export function isNewer(job: BullJob): boolean {
  return [job.opts.retriable, markOf(job), lastFailure(job)].some((part) => part && part.v > VERSION);
}

/** The last failure, unless the job has been replayed since. */
function currentFailure(job: BullJob): Failure | undefined {
  const failure = lastFailure(job);
  const mark = markOf(job);
  const isPast = mark && failure?.replay !== mark.id && job.finishedOn !== mark.finishedOn;
  return isPast ? undefined : failure;
}

export function toStartedJob(job: BullJob, failure = currentFailure(job)): StartedJob {
  const mark = markOf(job);
  const origin = job.opts.retriable;
  const begun = mark ? undefined : origin?.begun;
  const uncounted = failure ? failure.attempts - failure.made : (begun?.attempts ?? 0);
  return {
    id: idOf(job),
    name: job.name,
    queue: job.queueName,
    priority: job.priority || 0,
    payload: job.texts.data,
    meta: origin?.meta,
    attempts: Math.max(0, job.attemptsMade + uncounted),
    losses: job.stalledCounter - (mark?.stalls ?? 0),
    enqueuedAt: job.timestamp,
    firstDueAt: mark?.dueAt ?? job.timestamp + (job.opts.delay ?? 0),
    history: failure?.history ?? begun?.history,
  };
}

/** When the job is due, or was. For one that a tool or a snooze delayed, BullMQ's API gives only a lower bound. */
export function dueAt(job: BullJob, failure = currentFailure(job)): number {
  const delayedUntil = job.delay ? (job.processedOn ?? job.timestamp) + job.delay : 0;
  return Math.max(failure?.runAt ?? toStartedJob(job, failure).firstDueAt, delayedUntil);
}

export function toStoredJob(job: BullJob, state: JobState): StoredJob {
  const failure = currentFailure(job);
  const stored: StoredJob = {
    ...toStartedJob(job, failure),
    state,
    runAt: dueAt(job, failure),
    finishedAt: job.finishedOn,
    batch: job.opts.retriable?.batch,
    // BullMQ stores "no result" as null.
    result: state === 'completed' && job.texts.result !== 'null' ? job.texts.result : undefined,
    lastError: failure && job.failedReason,
    group: state === 'dead' ? failure?.group : undefined,
  };
  return state === 'dead' && !stored.group ? withForeignError(stored, job) : stored;
}

/** For a job that BullMQ or one of its plain workers failed. */
function withForeignError(stored: StoredJob, job: BullJob): StoredJob {
  const message = redact(String(job.failedReason ?? '').slice(0, 2_000));
  const error = { name: 'Error', message, attempt: stored.attempts, at: job.finishedOn, reason: 'BullMQ failed it' };
  return { ...stored, ...foreignFailure(error) };
}

/**
 * Records a failure through BullMQ's own `moveToFailed`. That reads the job's options from this object, not from Redis,
 * so setting them here makes it do what our policy decided, whatever the producer asked for.
 */
export function fail(
  job: BullJob,
  token: string,
  outcome: Extract<Outcome, { type: 'retry' | 'dead' }>,
): Promise<unknown> {
  const { attempts, history, lastError } = outcome;
  const failure: Failure = { v: VERSION, attempts, made: job.attemptsMade + 1, history, replay: markOf(job)?.id };
  if (outcome.type === 'dead') failure.group = outcome.group;
  else failure.runAt = Date.now() + outcome.delayMs;
  job.opts.attempts = outcome.type === 'dead' ? 1 : job.attemptsMade + 2;
  job.opts.backoff = { type: 'fixed', delay: outcome.type === 'dead' ? 0 : outcome.delayMs };
  job.opts.stackTraceLimit = undefined;
  job.stacktrace = [(JSON.parse(history) as { errors?: { stack?: string }[] }).errors?.at(-1)?.stack ?? lastError];
  return job.moveToFailed({ name: 'Error', message: lastError, stack: TRACE_MARK + JSON.stringify(failure) }, token);
}
