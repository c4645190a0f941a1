import { AsyncResource } from 'node:async_hooks';
import { setImmediate } from 'node:timers';
import { MAX_BATCH } from '../adapter/contract/constants.js';
import type { ExchangeReply, Outcome, Want } from '../adapter/contract/working.js';
import type { JobRunner } from '../execution/job.runner.js';
import type { Run, RunOwner } from '../execution/run.js';
import { Alarm } from './alarm.js';
import type { Contact } from './contact.js';
import { Outbox } from './outbox.js';
import { isSuspect, Quarantine } from './quarantine.js';
import type { QueueLoad } from './queue-load.js';
import type { ServedQueues } from './served-queues.js';
import { RunTally } from './run-tally.js';

/** A job that was claimed ahead and has not started within this long goes back, for any worker to take. */
const STALE_MS = 100;
/** Jobs are started back to back for this long, and then the rest of the app gets a turn. */
const SLICE_MS = 4;
const RETRY_MS = 200;
const REMEMBERED_LOST_CLAIMS = 10_000;

/** Keeps a worker's slots full: sends outcomes and claims jobs in one exchange, and starts what it claims. */
export class Pump implements RunOwner {
  readonly keepAlive = false;
  closing = false;
  readonly tally = new RunTally();
  readonly outbox = new Outbox();
  /** Exchanges whose reply never came. The store may have given this worker jobs under them. */
  readonly lostClaims = new Set<number>();
  /** Called after each step of a shutdown. */
  onProgress?: () => void;

  /** Queues that may have jobs ready, the one that has waited longest first. */
  private readonly hungry = new Set<string>();
  /** Queues that were woken while a claim in flight held all their room. That claim may be older than the news. */
  private readonly passedOver = new Set<string>();
  /** Queues with jobs that wait for a slot. */
  private readonly backed = new Set<QueueLoad>();
  private readonly quarantine = new Quarantine(
    (run) => this.queues.get(run.job.queue)!,
    (run) => this.admit(run.job.queue, [run]),
  );
  private readonly dueAlarm = new Alarm(() => this.wake());
  private readonly staleAlarm = new Alarm(() => this.handBackStale());
  private readonly retryAlarm = new Alarm(() => this.resume());
  private readonly boundTurn = AsyncResource.bind(() => this.turn());
  private turnScheduled = false;
  private sliceEndsAt = 0;
  private resting = false;
  private halted = false;
  private exchanges = 0;
  private lastClaim = 0;

  constructor(
    private readonly worker: string,
    private readonly runner: JobRunner,
    private readonly queues: ServedQueues,
    private readonly contact: Contact,
  ) {}

  /** Every job that this worker holds. */
  get runs(): Run[] {
    return [...this.queues.all.flatMap((load) => load.runs), ...this.quarantine.runs];
  }

  get isDrained(): boolean {
    return this.exchanges + this.outbox.size === 0 && this.queues.all.every((load) => load.isIdle);
  }

  /** Jobs may be ready in these queues, or in any. */
  wake(queues: readonly string[] = this.queues.all.map((load) => load.queue)): void {
    for (const queue of queues) if (this.queues.get(queue)) this.hungry.add(queue);
    if (this.hungry.size > 0) this.scheduleTurn();
  }

  record(outcome: Outcome, stored: (accepted: boolean) => void): void {
    this.outbox.add(outcome, stored);
    this.scheduleTurn();
  }

  finished(run: Run): void {
    const now = performance.now();
    const load = this.queues.get(run.job.queue)!;
    load.finished(run, now);
    this.tally.count(run);
    this.quarantine.left(run);
    this.hungry.add(load.queue);
    this.scheduleTurn();
    this.fill(load, now);
  }

  /** Gives back every job that was claimed ahead at or before `before`. */
  handBackWaiting(before = Infinity): void {
    for (const load of this.backed) {
      for (const run of load.takeStale(before)) {
        run.handBack();
        this.quarantine.left(run);
        this.hungry.add(load.queue);
      }
      if (load.waitingCount === 0) this.backed.delete(load);
    }
  }

  /** Claims nothing more. Running jobs go on. */
  close(): void {
    this.closing = true;
    this.quarantine.handBackAll();
    this.handBackWaiting();
  }

  halt(): void {
    this.halted = true;
    for (const alarm of [this.dueAlarm, this.staleAlarm, this.retryAlarm]) alarm.stop();
  }

  private scheduleTurn(): void {
    if (this.turnScheduled) return;
    this.turnScheduled = true;
    setImmediate(this.boundTurn);
  }

  private turn(): void {
    this.turnScheduled = false;
    if (this.halted) return;
    while (!this.resting && this.exchanges < this.runner.store.adapter.maxExchanges) {
      const wants = this.closing ? [] : this.collectWants();
      if (wants.length === 0 && !this.outbox.hasUnsent) break;
      void this.exchange(wants);
    }
    this.startWaiting();
    this.onProgress?.();
  }

  private collectWants(): Want[] {
    const wants: Want[] = [];
    const unsated: string[] = [];
    const now = performance.now();
    let left = MAX_BATCH;
    for (const queue of this.hungry) {
      // A queue with no room is hungry again when one of its runs ends, or its claim in flight is answered.
      this.hungry.delete(queue);
      const load = this.queues.get(queue);
      const want = load?.want(Math.min(left, load.perReply), now);
      if (!want) {
        if (this.exchanges > 0) this.passedOver.add(queue);
        continue;
      }
      wants.push(want);
      const count = want.slots + want.ahead;
      // Only a queue whose last reply had jobs is asked again before this one comes, or an empty one would never rest.
      if (load!.perReply < Infinity && count === Math.min(left, load!.perReply)) unsated.push(queue);
      if ((left -= count) === 0) break;
    }
    for (const queue of unsated) this.hungry.add(queue);
    return wants;
  }

  private async exchange(wants: Want[]): Promise<void> {
    const { store, repertoire } = this.runner;
    const letters = this.outbox.take();
    const claim = ++this.lastClaim;
    const outcomes = letters.map((letter) => letter.outcome);
    let reply: ExchangeReply | undefined;
    this.exchanges++;
    try {
      reply = await store.adapter.exchange({ worker: this.worker, claim, outcomes, wants, ...repertoire });
    } catch (error) {
      this.outbox.putBack(letters);
      this.rest(claim, wants, error);
    }
    this.exchanges--;
    for (const want of wants) this.queues.get(want.queue)!.answered(want);
    for (const queue of this.passedOver) this.hungry.add(queue);
    this.passedOver.clear();
    if (reply && !this.halted) {
      this.contact.succeeded('exchange');
      store.sawClock(reply.now);
      this.outbox.confirm(letters, reply.rejected);
      this.receive(reply, wants, claim);
    }
    this.scheduleTurn();
  }

  private rest(claim: number, wants: readonly Want[], error: unknown): void {
    if (this.halted) return;
    this.contact.failed('exchange', error);
    if (wants.length > 0) this.lostClaims.add(claim);
    if (this.lostClaims.size > REMEMBERED_LOST_CLAIMS) this.lostClaims.delete(this.lostClaims.values().next().value!);
    this.resting = true;
    this.retryAlarm.within(RETRY_MS);
  }

  private resume(): void {
    this.resting = false;
    this.wake();
    this.scheduleTurn();
  }

  private receive({ jobs, nextDueMs }: ExchangeReply, wants: readonly Want[], claim: number): void {
    const now = performance.now();
    const claimed = new Map(wants.map((want): [string, Run[]] => [want.queue, []]));
    for (const job of jobs) {
      const run = this.runner.prepare(job, claim, this);
      if (!isSuspect(run) || this.closing) claimed.get(job.queue)!.push(run);
      else {
        this.quarantine.add(run, now);
        this.hungry.add(job.queue);
        this.staleAlarm.within(STALE_MS);
      }
    }
    for (const { queue, slots } of wants) {
      const runs = claimed.get(queue)!;
      if (nextDueMs === 0 || runs.length >= Math.max(1, slots)) this.hungry.add(queue);
      if (runs.length > 0) this.admit(queue, runs);
    }
    if (nextDueMs === 0) {
      // A reply that was cut short may have had no room for the later queues, so those that it served go last.
      for (const [queue, runs] of claimed) if (runs.length > 0 && this.hungry.delete(queue)) this.hungry.add(queue);
    }
    if (nextDueMs !== undefined) this.dueAlarm.within(nextDueMs);
    this.startWaiting();
  }

  private admit(queue: string, runs: readonly Run[]): void {
    const load = this.queues.get(queue)!;
    load.add(runs, performance.now());
    this.backed.add(load);
    if (this.closing) this.handBackWaiting();
    this.scheduleTurn();
  }

  private startWaiting(): void {
    if (this.backed.size === 0) return;
    this.sliceEndsAt = performance.now() + SLICE_MS;
    for (const load of this.backed) {
      this.fill(load, performance.now());
      if (load.waitingCount === 0) this.backed.delete(load);
      if (performance.now() <= this.sliceEndsAt) continue;
      // A queue whose jobs use up every slice goes last, or no other queue's jobs would start.
      if (this.backed.delete(load)) this.backed.add(load);
      this.scheduleTurn();
      break;
    }
    if (this.backed.size > 0) this.staleAlarm.within(STALE_MS / 4);
  }

  private fill(load: QueueLoad, from: number): void {
    for (let now = from; load.canStart;) {
      if (now > this.sliceEndsAt) return this.scheduleTurn();
      const run = load.takeNext();
      if (run.settled) queueMicrotask(() => this.finished(run));
      else this.runner.start(run, now);
      if (load.canStart) now = performance.now();
    }
  }

  private handBackStale(): void {
    const now = performance.now();
    this.handBackWaiting(now - STALE_MS);
    this.quarantine.handBackStale(now);
    if (this.backed.size + this.quarantine.runs.length > 0) this.staleAlarm.within(STALE_MS / 4);
  }
}
