import { MAX_AHEAD_BYTES } from '../adapter/contract/constants.js';
import type { Want } from '../adapter/contract/working.js';
import { RunSet } from '../execution/run-set.js';
import type { Run } from '../execution/run.js';

/** A run that ends within this long is short, and its queue may be claimed ahead. */
const SHORT_RUN_MS = 50;
/** A worker claims ahead about as many jobs as it finishes in this long. */
const HORIZON_MS = 45;

/** A claimed job that has not started. */
export interface Waiting {
  run: Run;
  since: number;
}

/** Limited jobs hold a place in their gate, so they go first. */
function urgency({ run }: Waiting): number {
  return run.job.key === undefined ? run.job.priority : -1;
}

/** What one worker has of one queue: its running jobs, those that wait for a slot, and how many more it can take. */
export class QueueLoad {
  readonly running = new RunSet('positionInQueue');
  /**
   * About how many of its jobs fill a reply. Wanting more would only keep room from a second exchange. A want that is
   * held to this is repeated at once, so it must not outlast a reply that brings no jobs.
   */
  perReply = Infinity;
  private waiting: Waiting[] = [];
  private next = 0;
  private promisedSlots = 0;
  private promisedAhead = 0;
  private recentShortRuns = 0;
  private decayedAt = 0;

  constructor(
    readonly queue: string,
    readonly concurrency: number,
    private readonly maxAhead: number,
  ) {}

  get waitingCount(): number {
    return this.waiting.length - this.next;
  }

  get canStart(): boolean {
    return this.next < this.waiting.length && this.running.size < this.concurrency;
  }

  get isIdle(): boolean {
    return this.running.size + this.waitingCount + this.promisedSlots + this.promisedAhead === 0;
  }

  get runs(): Run[] {
    return [...this.running.all, ...this.waiting.slice(this.next).map(({ run }) => run)];
  }

  /** Reserves room for up to `most` jobs, until `answered`. */
  want(most: number, now: number): Want | undefined {
    const promised = this.promisedSlots + this.promisedAhead;
    // Two claims in flight can overtake each other, and a queue with one slot is expected to keep its order.
    if (this.concurrency === 1 && promised > 0) return undefined;
    this.recentShortRuns *= Math.exp((this.decayedAt - now) / HORIZON_MS);
    this.decayedAt = now;
    const taken = this.running.size + this.waitingCount;
    const room = this.concurrency + Math.min(this.maxAhead, Math.floor(this.recentShortRuns)) - taken - promised;
    const slots = Math.max(0, Math.min(most, room, this.concurrency - taken - this.promisedSlots));
    const ahead = Math.max(0, Math.min(most, room) - slots);
    if (slots + ahead === 0) return undefined;
    this.promisedSlots += slots;
    this.promisedAhead += ahead;
    return { queue: this.queue, slots, ahead };
  }

  answered({ slots, ahead }: Want): void {
    this.promisedSlots -= slots;
    this.promisedAhead -= ahead;
    this.perReply = Infinity;
  }

  /** Keeps one slot out of claims, until the returned function is called. */
  holdSlot(): () => void {
    this.promisedSlots++;
    return () => this.promisedSlots--;
  }

  add(runs: readonly Run[], now: number): void {
    this.waiting = this.waiting.slice(this.next);
    this.next = 0;
    let bytes = 1;
    for (const run of runs) {
      this.waiting.push({ run, since: now });
      bytes += run.job.payload.length;
    }
    this.perReply = Math.ceil((MAX_AHEAD_BYTES * runs.length) / bytes);
    this.waiting.sort((a, b) => urgency(a) - urgency(b));
  }

  /** Gives the next job a slot. Ask `canStart` first. */
  takeNext(): Run {
    const { run } = this.waiting[this.next++];
    if (this.next === this.waiting.length) [this.waiting, this.next] = [[], 0];
    this.running.add(run);
    return run;
  }

  finished(run: Run, now: number): void {
    this.running.delete(run);
    if (now - run.startedAt < SHORT_RUN_MS) this.recentShortRuns++;
  }

  /** Removes the jobs that have waited since `before` or longer. */
  takeStale(before: number): Run[] {
    const waiting = this.waiting.slice(this.next);
    const stale = waiting.filter(({ since }) => since <= before);
    if (stale.length === 0) return [];
    [this.waiting, this.next, this.recentShortRuns] = [waiting.filter(({ since }) => since > before), 0, 0];
    return stale.map(({ run }) => run);
  }
}
