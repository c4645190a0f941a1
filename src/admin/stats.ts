import {
  GONE_MS,
  SILENT_MS,
  type Capability,
  type GateLimits,
  type Inspection,
  type JobAdapter,
  type RateLimit,
  type Tally,
} from '../adapter/index.js';
import { JOB_STATES, type JobState } from '../job/record.js';
import { nextTick } from '../job/schedule.js';

/** How many jobs are in each state. */
export interface JobCounts extends Record<JobState, number> {
  /** The pending jobs whose time has come. The others are scheduled, or wait for a retry. */
  due: number;
  /** How long the oldest due job has waited: 0 if there is none, or if the adapter cannot tell. */
  oldestDueMs: number;
}

/** One queue's jobs and its gate. */
export interface QueueStats extends JobCounts {
  queue: string;
  paused: boolean;
  concurrency?: number;
  rate?: RateLimit;
}

/** A worker that has been heard from in the last minute. */
export interface WorkerStats {
  id: string;
  host: string;
  pid: number;
  startedAt: Date;
  beatAt: Date;
  /** Its heartbeat is late: it was killed, is blocked, or cannot reach the store. */
  silent: boolean;
  /** How many jobs it holds. */
  running: number;
  /** Queue → concurrency. */
  queues: Record<string, number>;
  /** The job names that it knows. */
  names: readonly string[];
}

/** The whole system at one moment. What the adapter cannot know is empty: see `capabilities`. */
export interface JobStats {
  /** The store's clock. */
  now: Date;
  adapter: string;
  /** Without `'recovery'`, nothing is known of workers, so `workers`, `unserved` and `limits` are empty. */
  capabilities: Capability[];
  totals: JobCounts;
  /** Every queue that has jobs, a gate, or a job defined in this process, by name. */
  queues: QueueStats[];
  /** Due jobs that no live worker knows, or whose queue none of those serves. */
  unserved: { name: string; queue: string; due: number; oldestDueMs: number }[];
  workers: WorkerStats[];
  /** The `@JobLimit` of each job, as the newest worker has it. */
  limits: (GateLimits & { name: string })[];
  /** Breakers that have tripped and have seen no success since. After `shutUntil`, one job may probe. */
  breakers: { name: string; key: string; failures: number; shutUntil: Date }[];
  /** The recurring jobs of the live workers. */
  schedules: { schedule: string; name: string; cron: string; timeZone: string; lastAt?: Date; nextAt: Date }[];
  /** Runs that ended, by queue and minute, oldest first. A minute without runs has no entry. */
  throughput: { minute: Date; queue: string; completed: number; failed: number }[];
}

type Worker = Inspection['workers'][number];

export async function statsOf(adapter: JobAdapter, definedQueues: readonly string[]): Promise<JobStats> {
  const [fleet, ...tallies] = await Promise.all([
    adapter.inspect(),
    ...JOB_STATES.map((state) => adapter.tally({ state })),
  ]);
  const { now } = fleet;
  // Only workers remove dead workers, so the last one to die stays listed in the store.
  const workers = fleet.workers
    .filter(({ beatAt }) => now - beatAt <= GONE_MS)
    .sort((a, b) => a.startedAt - b.startedAt);
  const pending = tallies[JOB_STATES.indexOf('pending')];
  const limits = new Map(workers.flatMap((worker) => Object.entries(worker.limits)));

  return {
    now: new Date(now),
    adapter: adapter.name,
    capabilities: [...adapter.capabilities],
    ...countQueues(fleet, tallies, definedQueues),
    unserved: adapter.capabilities.has('recovery') ? unserved(pending, workers, now) : [],
    workers: workers.map(({ id, host, pid, startedAt, beatAt, running, queues, names }) => ({
      id,
      host,
      pid,
      startedAt: new Date(startedAt),
      beatAt: new Date(beatAt),
      silent: now - beatAt > SILENT_MS,
      running,
      queues,
      names,
    })),
    limits: Array.from(limits, ([name, gate]) => ({ name, ...gate })),
    breakers: fleet.breakers.map((breaker) => ({ ...breaker, shutUntil: new Date(breaker.shutUntil) })),
    schedules: schedules(workers, fleet),
    throughput: fleet.throughput.map((runs) => ({ ...runs, minute: new Date(runs.minute) })),
  };
}

function noJobs(): JobCounts {
  return { pending: 0, running: 0, completed: 0, dead: 0, cancelled: 0, due: 0, oldestDueMs: 0 };
}

function waited({ oldestDueAt }: Tally, now: number): number {
  return Math.max(0, now - (oldestDueAt ?? now));
}

function countQueues(
  fleet: Inspection,
  tallies: readonly Tally[][],
  definedQueues: readonly string[],
): Pick<JobStats, 'totals' | 'queues'> {
  const totals = noJobs();
  const queues = new Map<string, QueueStats>();
  const entry = (queue: string): QueueStats => {
    if (!queues.has(queue)) queues.set(queue, { queue, ...noJobs(), paused: false });
    return queues.get(queue)!;
  };
  for (const queue of definedQueues) entry(queue);
  for (const gate of fleet.queues) Object.assign(entry(gate.queue), gate);
  for (const [index, state] of JOB_STATES.entries()) {
    for (const row of tallies[index]) {
      for (const counts of [totals, entry(row.queue)]) {
        counts[state] += row.count;
        counts.due += row.due ?? 0;
        counts.oldestDueMs = Math.max(counts.oldestDueMs, waited(row, fleet.now));
      }
    }
  }
  return { totals, queues: [...queues.values()].sort((a, b) => (a.queue < b.queue ? -1 : 1)) };
}

function unserved(pending: readonly Tally[], workers: readonly Worker[], now: number): JobStats['unserved'] {
  const served = ({ name, queue }: Tally): boolean =>
    workers.some((worker) => Object.hasOwn(worker.queues, queue) && worker.names.includes(name));
  return pending
    .filter((row) => row.due && !served(row))
    .map((row) => ({ name: row.name, queue: row.queue, due: row.due!, oldestDueMs: waited(row, now) }));
}

function schedules(workers: readonly Worker[], { now, ticks }: Inspection): JobStats['schedules'] {
  const distinct = new Map(workers.flatMap((worker) => worker.schedules.map((one) => [one.schedule, one] as const)));
  return Array.from(distinct.values(), (one) => ({
    ...one,
    lastAt: Object.hasOwn(ticks, one.schedule) ? new Date(ticks[one.schedule]) : undefined,
    nextAt: new Date(nextTick(one.cron, one.timeZone, now)),
  }));
}
