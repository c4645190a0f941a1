import { Appetite } from '../appetite.js';
import { knows } from '../knows.js';
import type { ClaimedJob, ExchangeReply, ExchangeRequest, Outcome, Want } from '../contract/working.js';
import { Holds, type Hold } from '../holds.js';
import type { Broker } from './broker.js';
import { dueAt, fail, isNewer, markOf, toStartedJob, type BullJob } from './bull-job.js';
import type { ManualWorker } from './driver.js';
import { jobsAt, type Queues } from './queues.js';
import { applied, REFUSED, toRefusal } from './refusal.js';

// How long a job that is for some other worker stays out of the way.
const PASS_ON_MS = 1_000;
const LONGEST_GUESS_MS = 500;

interface Lock extends Hold {
  job: BullJob;
  token: string;
  queues: Queues;
  source: ManualWorker;
}

/** The jobs that one exchange claims from one queue. */
interface Lot {
  queues: Queues;
  request: ExchangeRequest;
  want: Want;
  source: ManualWorker;
  /** How many more successes may each fetch a job. */
  room: number;
  jobs: ClaimedJob[];
}

/** Claims and settles jobs through BullMQ's API for processing them by hand. */
export class Consumer {
  readonly holds = new Holds<Lock>((lock) => this.broker.call((queues) => renew(queues, lock)));
  private readonly appetite = new Appetite();
  /** Each queue that has been asked for jobs, and how many delayed ones it last had. */
  private readonly served = new Map<string, number>();

  constructor(private readonly broker: Broker) {}

  exchange(request: ExchangeRequest): Promise<ExchangeReply & { starved: boolean }> {
    return this.broker.call(async (queues) => {
      const lots = await Promise.all(
        request.wants.map(async (want): Promise<Lot> => {
          const source = await queues.worker(want.queue);
          return { queues, request, want, source, room: want.slots + want.ahead, jobs: [] };
        }),
      );
      const rejected = await this.settle(queues, request.worker, request.outcomes, lots);
      const waits = (await Promise.all(lots.map((lot) => this.fill(lot)))).filter((ms) => ms !== undefined);
      return {
        now: Date.now(),
        jobs: lots.flatMap(({ jobs }) => jobs),
        rejected,
        nextDueMs: waits.length > 0 ? Math.min(...waits) : undefined,
        starved: lots.some(({ jobs, want }) => jobs.length < want.slots),
      };
    });
  }

  /** Returns the indexes of the outcomes whose lock was gone. A success also fetches a job for a lot that has room. */
  async settle(queues: Queues, worker: string, outcomes: readonly Outcome[], lots: Lot[] = []): Promise<number[]> {
    const lotOf = new Map(lots.map((lot) => [lot.source, lot]));
    const leasedAt = performance.now();
    const settleOne = async (outcome: Outcome): Promise<boolean> => {
      const lock = this.holds.fenced(worker, outcome);
      if (!lock || outcome.type === 'checkpoint') return lock !== undefined;
      const lot = outcome.type === 'completed' ? lotOf.get(lock.source) : undefined;
      const fetchNext = lot !== undefined && lot.room-- > 0;
      // If this call fails the job stays held, for the outcome to be sent again.
      const job = lock.queues === queues ? lock.job : await reread(queues, lock);
      const answer = job ? await record(job, lock.token, outcome, fetchNext).catch(toRefusal) : REFUSED;
      this.holds.drop(lock);
      if (fetchNext && Array.isArray(answer) && answer[0]) {
        await this.admit(lot, await lot.source.toJob(answer[0], answer[1], lock.token), lock.token, leasedAt);
      }
      return answer !== REFUSED;
    };
    const results = await queues.together(outcomes, settleOne);
    return [...results.keys()].filter((index) => !results[index]);
  }

  /** The queues that have jobs waiting, or whose delayed jobs have changed. */
  poll(): Promise<string[]> {
    return this.broker.call(async (queues) => {
      const names = [...new Set([...queues.settings.own, ...this.served.keys()])];
      const isReady = async (name: string): Promise<boolean> => {
        const queue = await queues.queue(name);
        const { waiting, prioritized, delayed } = await queue.getJobCounts('waiting', 'prioritized', 'delayed');
        const changed = delayed !== (this.served.get(name) ?? 0);
        this.served.set(name, delayed);
        return changed || (waiting + prioritized > 0 && !(await queue.isPaused()));
      };
      const ready = await queues.together(names, isReady);
      return names.filter((_, at) => ready[at]);
    });
  }

  /** Claims what a lot still lacks, and returns the time until more may be due. */
  private async fill(lot: Lot): Promise<number | undefined> {
    const { queues, request, want, source, jobs } = lot;
    if (!this.served.has(want.queue)) this.served.set(want.queue, 0);
    const token = `${request.worker}:${request.claim}`;
    const cutShort = await this.appetite.fill(want.queue, want, jobs, async (count) => {
      const leasedAt = performance.now();
      const next = async (): Promise<boolean> => {
        const job = await source.getNextJob(token, { block: false });
        await this.admit(lot, job as BullJob | undefined, token, leasedAt);
        return job !== undefined;
      };
      return (await queues.together(Array.from({ length: count }), next)).filter(Boolean).length;
    });
    if (cutShort) return 0;
    return jobs.length < want.slots ? nextDueMs(queues, want.queue) : undefined;
  }

  /** Holds a fetched job and adds it to the lot, unless it is not for this worker, or not yet. */
  private async admit(lot: Lot, job: BullJob | undefined, token: string, leasedAt: number): Promise<void> {
    if (!job) return;
    const { queues, source, request } = lot;
    const { worker, claim, names } = request;
    // BullMQ's retry takes no delay, so that of a replay is applied by the first worker to meet the job.
    const notBefore = job.attemptsStarted === 1 ? (markOf(job)?.dueAt ?? 0) : 0;
    if (!knows(names, job.name) || isNewer(job)) {
      await applied(job.moveToDelayed(Math.max(notBefore, Date.now() + PASS_ON_MS), token));
    } else if (job.deferredFailure) {
      // BullMQ has ruled already, as when a child in a flow has failed.
      await applied(job.moveToFailed({ name: 'UnrecoverableError', message: job.deferredFailure }, token));
    } else if (notBefore > Date.now()) {
      await applied(job.moveToDelayed(notBefore, token));
    } else {
      const claimed = toStartedJob(job);
      const leaseMs = queues.settings.lockDuration;
      this.holds.add({ id: claimed.id, worker, claim, leaseMs, leasedAt, job, token, queues, source });
      lot.jobs.push(claimed);
    }
  }
}

async function nextDueMs(queues: Queues, queue: string): Promise<number | undefined> {
  const [first] = await jobsAt(await queues.queue(queue), 'delayed', 0, 1);
  if (!first) return undefined;
  const waitMs = dueAt(first) - Date.now();
  // The time may be a lower bound. The longer it has been wrong, the less often it is asked again.
  return waitMs > 0 ? waitMs : Math.min(1 - waitMs, LONGEST_GUESS_MS);
}

/** The lock outlives the connection that its job was read on. The job's object does not. */
async function reread(queues: Queues, { job }: Lock): Promise<BullJob | undefined> {
  return (await (await queues.queue(job.queueName)).getJob(job.id!)) as BullJob | undefined;
}

async function renew(queues: Queues, lock: Lock): Promise<boolean> {
  const job = lock.queues === queues ? lock.job : await reread(queues, lock);
  return job !== undefined && (await job.extendLock(lock.token, lock.leaseMs)) > 0;
}

function record(
  job: BullJob,
  token: string,
  outcome: Exclude<Outcome, { type: 'checkpoint' }>,
  fetchNext: boolean,
): Promise<unknown> {
  switch (outcome.type) {
    case 'completed':
      if (!outcome.keep) job.opts.removeOnComplete = true;
      return job.moveToCompleted(outcome.result && JSON.parse(outcome.result), token, fetchNext);
    case 'release':
      return outcome.delayMs ? job.moveToDelayed(Date.now() + outcome.delayMs, token) : job.moveToWait(token);
    default:
      return fail(job, token, outcome);
  }
}
