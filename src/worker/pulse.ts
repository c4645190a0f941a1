import type { SchedulerRegistry } from '@nestjs/schedule';
import type { Heartbeat, HeartbeatReply, WorkerInfo } from '../adapter/contract/working.js';
import type { JobRunner } from '../execution/job.runner.js';
import type { Run } from '../execution/run.js';
import { Alarm } from './alarm.js';
import type { Contact } from './contact.js';
import type { Pump } from './pump.js';
import type { RecurringScheduler } from './recurring.scheduler.js';
import type { ServedQueues } from './served-queues.js';

const BEAT_MS = 1_000;
const RETRY_MS = 250;
/** How long a new worker is in touch with the store before it judges others: the store may have just come back. */
const JUDGE_AFTER_BOOT_MS = 2_500;
/** The same after an outage, when others may still be waiting for a call to time out. */
const JUDGE_AFTER_OUTAGE_MS = 6_000;
/** A beat that takes this long stands for an outage, even if it succeeds. */
const SLOW_BEAT_MS = 2_500;

export interface PulseParts {
  runner: JobRunner;
  pump: Pump;
  queues: ServedQueues;
  contact: Contact;
  recurring: RecurringScheduler;
  timers: SchedulerRegistry;
  describe(): WorkerInfo;
}

/** A worker's heartbeat. Its replies are also the slow poll, the schedules' clock and the check on what it holds. */
export class Pulse {
  private readonly alarm = new Alarm(() => void this.beat());
  private readonly tickTimer: string;
  private judgeFrom = performance.now() + JUDGE_AFTER_BOOT_MS;
  /** Jobs of lost claims whose release is on its way. An exchange takes one outcome for each claim. */
  private readonly releasing = new Set<string>();
  private beating?: Promise<void>;
  private again = false;
  private stopped = false;

  constructor(private readonly parts: PulseParts) {
    this.tickTimer = `retriable:${parts.describe().id}`;
  }

  /** Beats now, or as soon as the beat under way has ended. It never rejects. */
  beat(): Promise<void> {
    this.again = this.beating !== undefined;
    return (this.beating ??= this.beatOnce().then((waitMs) => {
      this.beating = undefined;
      this.alarm.within(this.again ? 0 : waitMs);
    }));
  }

  soon(): void {
    this.alarm.within(0);
  }

  stop(): void {
    this.stopped = true;
    this.alarm.stop();
    this.setTickTimer(Infinity);
  }

  /** Stops, and has the store hand back whatever it still counts as this worker's. */
  async leave(): Promise<void> {
    this.stop();
    await this.beating;
    await this.send({ judge: false, leaving: true });
  }

  private send(flags: Pick<Heartbeat, 'judge' | 'leaving'>): Promise<HeartbeatReply> {
    const { runner, pump } = this.parts;
    const { retention } = runner.settings;
    return runner.store.adapter.heartbeat({
      worker: this.parts.describe(),
      retention,
      runs: pump.tally.take(),
      ...flags,
    });
  }

  /** Resolves to the wait before the next beat. */
  private async beatOnce(): Promise<number> {
    const { runner, pump, queues, contact, recurring } = this.parts;
    // Only a job that was held before the beat left can be missed from its reply.
    const heldBefore = pump.runs;
    const sentAt = performance.now();
    try {
      const reply = await this.send({ judge: sentAt >= this.judgeFrom, leaving: false });
      if (this.stopped) return BEAT_MS;
      if (performance.now() - sentAt > SLOW_BEAT_MS) this.judgeFrom = performance.now() + JUDGE_AFTER_OUTAGE_MS;
      runner.store.sawClock(reply.now);
      this.reconcile(heldBefore, reply.held);
      queues.prune(new Set(reply.queues));
      pump.wake(reply.queues);
      if (!pump.closing) this.setTickTimer((await recurring.fireDue(reply.ticks, reply.now)) - runner.store.now());
      contact.succeeded('heartbeat');
      return reply.more ? 0 : BEAT_MS;
    } catch (error) {
      if (!this.stopped) contact.failed('heartbeat', error);
      this.judgeFrom = performance.now() + JUDGE_AFTER_OUTAGE_MS;
      return RETRY_MS;
    }
  }

  private reconcile(heldBefore: readonly Run[], held: HeartbeatReply['held']): void {
    const { pump } = this.parts;
    const claims = new Map(held.map(({ id, claim }) => [id, claim]));
    for (const run of heldBefore) {
      if (!run.settled && claims.get(run.job.id) !== run.claim) run.loseClaim();
    }
    for (const { id, claim } of held) {
      if (!pump.lostClaims.has(claim) || this.releasing.has(id)) continue;
      this.releasing.add(id);
      pump.record({ type: 'release', id, claim }, () => void this.releasing.delete(id));
    }
  }

  /** A tick that falls before the next beat gets a beat of its own. */
  private setTickTimer(ms: number): void {
    const { timers } = this.parts;
    if (timers.doesExist('timeout', this.tickTimer)) timers.deleteTimeout(this.tickTimer);
    if (ms < BEAT_MS && !this.stopped)
      timers.addTimeout(
        this.tickTimer,
        setTimeout(() => this.soon(), Math.max(1, ms)),
      );
  }
}
