import { hostname } from 'node:os';
import type { SchedulerRegistry } from '@nestjs/schedule';
import { MAX_BATCH } from '../adapter/contract/constants.js';
import type { WorkerInfo } from '../adapter/contract/working.js';
import type { Notice } from '../adapter/job-adapter.js';
import type { JobRunner } from '../execution/job.runner.js';
import { logger } from '../execution/log.js';
import type { WorkerSettings } from '../execution/settings.js';
import { newId } from '../job/id.js';
import { startTimer } from '../policy/timer.js';
import { Contact } from './contact.js';
import { Pulse } from './pulse.js';
import { Pump } from './pump.js';
import type { RecurringScheduler } from './recurring.scheduler.js';
import { ServedQueues } from './served-queues.js';

/** What the store gets, past `shutdownTimeout`, to take back unfinished jobs. */
const HAND_BACK_MS = 500;

/** Resolves to whether `work` succeeded within `ms`. */
function inTime(work: Promise<unknown>, ms: number): Promise<boolean> {
  return new Promise((resolve) => {
    const cancel = startTimer(Math.max(0, ms), () => resolve(false));
    void work
      .then(
        () => resolve(true),
        () => resolve(false),
      )
      .finally(cancel);
  });
}

/** A worker from one start to the next stop, under one id. */
export class Shift {
  readonly id = newId();
  readonly contact = new Contact();
  readonly queues: ServedQueues;
  private readonly pump: Pump;
  private readonly pulse: Pulse;
  private readonly startedAt: number;
  private unsubscribe?: () => void;

  constructor(
    private readonly settings: WorkerSettings,
    private readonly runner: JobRunner,
    private readonly recurring: RecurringScheduler,
    timers: SchedulerRegistry,
  ) {
    const declared = runner.registry.all.map(({ queue }) => queue);
    const { contact } = this;
    const queues = (this.queues = new ServedQueues(settings, declared, MAX_BATCH * runner.store.adapter.maxExchanges));
    const pump = (this.pump = new Pump(this.id, runner, queues, contact));
    this.startedAt = runner.store.now();
    this.pulse = new Pulse({ runner, pump, queues, contact, recurring, timers, describe: () => this.describe() });
  }

  async begin(): Promise<void> {
    const adapter = await this.runner.store.open();
    this.unsubscribe = await adapter.subscribe((notice) => this.hear(notice));
    await this.pulse.beat();
    this.pump.wake();
  }

  async end(): Promise<void> {
    const { pump } = this;
    const timeoutAt = performance.now() + this.settings.shutdownTimeoutMs;
    pump.close();
    if (!(await inTime(this.drained(), this.settings.shutdownTimeoutMs))) this.abortRunning();
    // A job that blocked the event loop must not have used up the store's time.
    const deadline = Math.max(timeoutAt, performance.now()) + HAND_BACK_MS;
    const stored = await inTime(this.drained(), deadline - performance.now());
    pump.halt();
    this.pulse.stop();
    this.unsubscribe?.();
    // Leaving with outcomes still on their way would fence them out.
    if (stored) await inTime(this.pulse.leave(), Math.min(deadline - performance.now(), 2 * HAND_BACK_MS));
    else
      logger.warn(
        `The worker stops with ${pump.outbox.size} outcomes that the store has not confirmed. Those jobs may run again.`,
      );
  }

  private drained(): Promise<void> {
    return new Promise((resolve) => {
      this.pump.onProgress = () => {
        if (this.pump.isDrained) resolve();
      };
      this.pump.onProgress();
    });
  }

  private abortRunning(): void {
    const running = this.queues.all.flatMap((load) => load.running.all);
    for (const run of running) run.storeSuccess?.();
    const unfinished = running.filter((run) => !run.settled);
    if (unfinished.length > 0) logger.warn(`${unfinished.length} jobs outlasted shutdownTimeout, and are handed back`);
    for (const run of running) {
      run.handBack();
      run.revoke('The worker is shutting down');
      // Hooks that are still running have nothing left to store.
      if (run.end) run.abandon();
      else run.finish();
    }
  }

  private hear(notice: Notice): void {
    if (notice.type === 'ready') return this.pump.wake(notice.queues);
    this.pump.handBackWaiting();
    this.pulse.soon();
  }

  private describe(): WorkerInfo {
    const { names, limits } = this.runner.repertoire;
    return {
      id: this.id,
      host: hostname(),
      pid: process.pid,
      startedAt: this.startedAt,
      queues: Object.fromEntries(this.queues.all.map((load) => [load.queue, load.concurrency])),
      names,
      limits: Object.fromEntries(limits),
      schedules: this.recurring.infos,
    };
  }
}
