import { asOfNow } from '../admin/as-of-now.js';
import type { JobAdmin, JobFilter, JobStats, FailureGroup, QueueLimits, ReplayOptions } from '../admin/index.js';
import { JobNotFoundError, UnsupportedAdapterError } from '../job/errors.js';
import { oneOf, options, anything } from '../policy/validation.js';
import { toDetail, toRow, type JobDetail, type JobRow } from './job-view.js';
import { ACTIONS, type Action, type Task, type Tasks } from './tasks.js';

const PAGE_SIZE = 50;
/** A search by text reads job after job, so a page shows what it has found by then. */
const SEARCH_MS = 500;
const SAMPLE_SIZE = 3;

/** Runs that ended in one minute. */
export type MinuteRuns = [minute: number, completed: number, failed: number];

/** The stats, with the throughput of one queue or the sum of all. */
export interface Overview extends Omit<JobStats, 'throughput'> {
  readOnly: boolean;
  runs: MinuteRuns[];
}

/** The calls that change nothing. */
export interface Reads {
  overview(input: { queue?: string }): Promise<Overview>;
  failures(input: { filter: JobFilter }): Promise<(Omit<FailureGroup, 'sample'> & { sample: JobRow })[]>;
  jobs(input: { filter: JobFilter; cursor?: string }): Promise<{ jobs: JobRow[]; cursor?: string }>;
  job(input: { id: string }): Promise<JobDetail>;
  /** What a change would meet. The filter that comes back leaves out jobs that turn up later. */
  preview(input: { filter: JobFilter }): Promise<{ filter: JobFilter; matched: number; sample: JobRow[] }>;
  tasks(input: object): Task[];
}

/** The calls that read-only mode refuses. */
export interface Writes {
  change(input: {
    action: Action;
    filter: JobFilter;
    replay?: Pick<ReplayOptions, 'rate' | 'queue' | 'keepSteps'>;
  }): Promise<Task>;
  stop(input: { id: string }): Promise<void>;
  pause(input: { queue: string }): Promise<void>;
  resume(input: { queue: string }): Promise<void>;
  limit(input: { queue: string; limits: QueueLimits }): Promise<void>;
}

function runsOf(throughput: JobStats['throughput'], queue?: string): MinuteRuns[] {
  const sums = new Map<number, MinuteRuns>();
  for (const runs of throughput.filter((one) => !queue || one.queue === queue)) {
    const [minute, completed, failed] = sums.get(+runs.minute) ?? [+runs.minute, 0, 0];
    sums.set(minute, [minute, completed + runs.completed, failed + runs.failed]);
  }
  return [...sums.values()];
}

/** `JobAdmin` checks every input. */
export function createReads(admin: JobAdmin, tasks: Tasks, readOnly: boolean): Reads {
  return {
    async overview({ queue }) {
      const { throughput, ...stats } = await admin.stats();
      return { ...stats, readOnly, runs: runsOf(throughput, queue) };
    },
    async failures({ filter }) {
      return (await admin.failures(filter)).map((group) => ({ ...group, sample: toRow(group.sample) }));
    },
    async jobs({ filter, cursor }) {
      const page = await admin.find(filter, { limit: PAGE_SIZE, cursor, timeLimit: SEARCH_MS });
      return { ...page, jobs: page.jobs.map(toRow) };
    },
    async job({ id }) {
      const job = await admin.get(id);
      if (!job) throw new JobNotFoundError(id);
      return toDetail(job);
    },
    async preview(input) {
      const filter = await asOfNow(admin, input.filter);
      const { jobs } = await admin.find(filter, { limit: SAMPLE_SIZE }).catch((error: unknown) => {
        // A broker that cannot list its jobs may still count and replay them.
        if (error instanceof UnsupportedAdapterError) return { jobs: [] };
        throw error;
      });
      return { filter, matched: await admin.count(filter), sample: jobs.map(toRow) };
    },
    tasks: () => tasks.list(),
  };
}

const checkChange = options(
  {
    action: oneOf(ACTIONS),
    filter: anything,
    replay: options({ rate: anything, queue: anything, keepSteps: anything }),
  },
  ['action', 'filter'],
);

export function createWrites(admin: JobAdmin, tasks: Tasks): Writes {
  return {
    change(input) {
      checkChange(input, 'input');
      const { action, filter, replay } = input;
      return tasks.start(action, filter, (bulk) => admin[action](filter, { ...replay, ...bulk }));
    },
    stop: ({ id }) => tasks.stop(id),
    pause: ({ queue }) => admin.pause(queue),
    resume: ({ queue }) => admin.resume(queue),
    limit: ({ queue, limits }) => admin.limit(queue, limits),
  };
}
