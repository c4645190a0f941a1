import type { ClaimedJob, NewJob } from '../adapter/index.js';
import type { JobRunner } from '../execution/job.runner.js';
import { ConfigurationError } from '../policy/errors.js';
import type { RecurringScheduler } from '../worker/recurring.scheduler.js';
import { RunawayGuard } from './runaway.js';
import { StallWatch } from './stall-watch.js';
import type { TestRun } from './test-run.js';
import { VirtualWorker } from './virtual-worker.js';

/** How long all must be quiet before a job is taken to hang. It covers what the watch cannot see. */
const FIRST_QUIET_MS = 250;
/** The same for a job that has hung before, so that its retries do not each wait that long. */
const LATER_QUIET_MS = 8;

/** The virtual time, in milliseconds since the epoch. */
export interface Clock {
  now: number;
}

/** What one call runs. */
interface Journey {
  /** Where the clock stops. `Infinity`: when nothing is left to run. */
  until: number;
  /** Starts what is due, and gives the next time at which anything may be. */
  step(): Promise<number>;
  /** Whether to end early. */
  isOver?(): boolean;
}

/** Moves the virtual clock from one thing that is due to the next, and has the worker run each. */
export class Timeline {
  readonly worker: VirtualWorker;
  private readonly watch: StallWatch;
  private readonly hungBefore = new Set<string>();
  private queue: Promise<unknown> = Promise.resolve();
  private travelling = false;
  private guard?: RunawayGuard;
  private changed = false;
  private wake?: () => void;
  private schedulesBegun = false;

  constructor(
    runner: JobRunner,
    private readonly recurring: RecurringScheduler,
    private readonly clock: Clock,
    private readonly realTimeouts: boolean,
  ) {
    this.worker = new VirtualWorker(runner, recurring, () => this.notice());
    this.watch = new StallWatch(() => runner.deadlines.timer);
  }

  /** Whether the caller is a job that a call is now waiting for, which must not wait for that call in turn. */
  get isCalledByJob(): boolean {
    return this.travelling && this.worker.currentJob.getStore() !== undefined;
  }

  /** Something changed: look again before waiting or moving the clock. */
  notice(): void {
    this.changed = true;
    this.wake?.();
  }

  noticeInsert(jobs: readonly NewJob[]): void {
    const parent = this.worker.currentJob.getStore();
    if (parent) for (const { id } of jobs) this.guard?.enqueued(id, parent);
    this.notice();
  }

  /** Runs until no job is left that can run. */
  drain(maxRuns?: number): Promise<TestRun[]> {
    return this.inTurn(() => {
      const guard = (this.guard = new RunawayGuard(maxRuns));
      return { until: Infinity, step: () => this.claim(guard) };
    });
  }

  /** Runs what falls due within `ms`, recurring jobs too. */
  advance(ms: number, maxRuns?: number): Promise<TestRun[]> {
    if (this.travelling && this.worker.running.size > 0 && !this.isCalledByJob) return this.overtake(ms);
    return this.inTurn(() => {
      const guard = (this.guard = new RunawayGuard(maxRuns));
      let lastStepAt = this.clock.now;
      const step = async (): Promise<number> => {
        if (lastStepAt < this.clock.now) guard.forgetChains();
        lastStepAt = this.clock.now;
        const { ticks, now, more } = await this.worker.beat(true);
        const nextTick = await this.worker.currentJob.run('', () => this.recurring.fireDue(ticks, now));
        return Math.min(await this.claim(guard), more ? now : nextTick);
      };
      return { until: this.clock.now + ms, step };
    });
  }

  /** Runs one job that is not in the store. */
  async perform(job: ClaimedJob): Promise<TestRun | undefined> {
    const runs = await this.inTurn(() => {
      this.worker.start(job, 0);
      const isOver = (): boolean => ![...this.worker.running].some(({ run }) => run.job === job);
      return { until: Infinity, step: async () => Infinity, isOver };
    });
    return runs.find(({ id }) => id === job.id);
  }

  private async claim(guard: RunawayGuard): Promise<number> {
    const { queues, now } = await this.worker.beat();
    return queues.length > 0 ? now + (await this.worker.claim(queues, guard)) : Infinity;
  }

  /** Calls take turns. Each gives the runs that ended during it, in the order in which they started. */
  private inTurn(plan: () => Journey): Promise<TestRun[]> {
    if (this.isCalledByJob) throw new ConfigurationError('A job cannot call drain, advance or perform.');
    // Watched from now, so that work which the test starts beside this call is seen.
    this.watch.start();
    const turn = this.queue.then(async () => {
      const from = this.worker.ended.length;
      this.travelling = true;
      try {
        await this.beginSchedules();
        await this.travel(plan());
      } catch (error) {
        if (!this.worker.closing) throw error;
      } finally {
        this.travelling = false;
        this.watch.stop();
      }
      return this.endedSince(from);
    });
    this.queue = turn.catch(() => undefined);
    return turn;
  }

  endedSince(from: number): TestRun[] {
    const ended = this.worker.ended.slice(from);
    return ended.sort((a, b) => a.order - b.order).map(({ run }) => run);
  }

  /** Gives each new schedule its starting point before the clock first moves, and fires none. */
  private async beginSchedules(): Promise<void> {
    if (this.schedulesBegun) return;
    this.schedulesBegun = true;
    const { ticks, now } = await this.worker.beat();
    const upToDate = Object.fromEntries(Object.keys(ticks).map((schedule) => [schedule, now]));
    await this.worker.currentJob.run('', () => this.recurring.fireDue(upToDate, now));
  }

  private async travel(journey: Journey): Promise<void> {
    const { clock, worker } = this;
    while (!worker.closing && !journey.isOver?.()) {
      this.changed = false;
      let next = await journey.step();
      if (this.changed || next <= clock.now) continue;
      if (worker.running.size > 0) {
        if (!(await this.stall())) continue;
        for (const active of worker.running) next = Math.min(next, active.deadline(clock.now));
        // A run with no timeout is waited for, however long it takes.
        if (Math.min(next, journey.until) === Infinity) continue;
      }
      next = Math.min(next, journey.until);
      if (next === Infinity || clock.now >= journey.until) return;
      this.moveTo(next);
    }
  }

  private moveTo(time: number): void {
    this.clock.now = Math.max(this.clock.now, time);
    for (const active of this.worker.running) active.expire(this.clock.now);
  }

  /** Resolves to true when the runs in progress all hang, or to false as soon as anything changes. */
  private async stall(): Promise<boolean> {
    const running = [...this.worker.running];
    const ids = running.map(({ run }) => run.job.id);
    const quietMs = ids.every((id) => this.hungBefore.has(id)) ? LATER_QUIET_MS : FIRST_QUIET_MS;
    const runs = {
      horizonMs: (): number => Math.max(...running.map(({ limitMs }) => limitMs)),
      onPoll: (): void => running.forEach((active) => active.expireInRealTime()),
    };
    let cancel: () => void;
    const stalled = await new Promise<boolean>((resolve) => {
      this.wake = () => resolve(false);
      cancel = this.watch.whenStalled(this.realTimeouts ? Infinity : quietMs, runs, () => resolve(true));
    });
    cancel!();
    if (stalled) for (const id of ids) this.hungBefore.add(id);
    return stalled;
  }

  /** The test moves the clock under a call that waits for a run. That is its word that the time has passed. */
  private async overtake(ms: number): Promise<TestRun[]> {
    const { clock, worker } = this;
    const from = worker.ended.length;
    const until = clock.now + ms;
    for (;;) {
      const next = Math.min(...[...worker.running].map((active) => active.deadline(clock.now)), until);
      this.moveTo(next);
      await this.watch.letHandlersReact();
      if (next >= until) break;
    }
    this.notice();
    return this.endedSince(from);
  }
}
