import { setImmediate } from 'node:timers';
import type { InsertResult, NewJob } from '../adapter/contract/inserting.js';
import { InsertBlockedError } from '../adapter/insert-blocked.js';
import type { JobStore } from '../adapter/job.store.js';
import { summarize } from '../job/error-summary.js';
import {
  EnqueueError,
  PayloadError,
  QueueFullError,
  StoreUnavailableError,
  UnsupportedAdapterError,
} from '../job/errors.js';
import { ConfigurationError } from '../policy/errors.js';
import { startTimer } from '../policy/timer.js';

const MAX_BATCH_CHARACTERS = 4 * 1024 * 1024;
/** A refused write and the single ones that follow it must together end within the 5 s of an enqueue. */
const SPLIT_DEADLINE_MS = 4_500;

interface Call {
  job: NewJob;
  resolve(result: InsertResult): void;
  reject(error: unknown): void;
}

/** The store said no, and holds nothing of the insert. */
function isRefusal(error: unknown): boolean {
  return [QueueFullError, UnsupportedAdapterError, PayloadError, ConfigurationError, InsertBlockedError].some(
    (type) => error instanceof type,
  );
}

/** Writes jobs to the store. The single enqueues of one turn of the event loop share inserts. */
export class Inserter {
  private calls: Call[] = [];
  private characters = 0;
  private readonly writes = new Set<Promise<unknown>>();

  constructor(
    private readonly store: JobStore,
    private readonly maxPending: ReadonlyMap<string, number> | undefined,
  ) {}

  one(job: NewJob): Promise<InsertResult> {
    return new Promise((resolve, reject) => {
      if (this.calls.push({ job, resolve, reject }) === 1) setImmediate(() => this.flush());
      this.characters += job.payload.length;
      if (this.calls.length >= this.store.adapter.maxCoalesced || this.characters >= MAX_BATCH_CHARACTERS) this.flush();
    });
  }

  /** One insert. On an open store it begins before this returns, as a SQLite transaction needs. */
  async many(jobs: readonly NewJob[], transaction?: unknown, coalesced?: boolean): Promise<InsertResult[]> {
    const adapter = this.store.isOpen ? this.store.adapter : await this.store.open();
    try {
      return await adapter.insert(jobs, { maxPending: this.maxPending, transaction, coalesced });
    } catch (error) {
      if (isRefusal(error) || error instanceof EnqueueError) throw error;
      throw this.unknownOutcome(jobs, error);
    }
  }

  /** Makes `drain` wait for a write. */
  track<T>(write: Promise<T>): Promise<T> {
    const forget = (): boolean => this.writes.delete(write);
    this.writes.add(write);
    write.then(forget, forget);
    return write;
  }

  /** Resolves once every enqueue that has been made is answered. */
  async drain(): Promise<void> {
    this.flush();
    await Promise.allSettled(this.writes);
  }

  private unknownOutcome(jobs: readonly NewJob[], cause: unknown): EnqueueError {
    const advice = this.store.can('atomic') ? " It is safe to enqueue again with this error's id." : '';
    const message = `${jobs[0].name} may not have been enqueued: ${summarize(cause).message.replace(/\.?$/, '.')}${advice}`;
    return new EnqueueError(
      message,
      jobs.map(({ id }) => id),
      [],
      { cause },
    );
  }

  private flush(): void {
    if (this.calls.length === 0) return;
    void this.track(this.write(this.calls));
    [this.calls, this.characters] = [[], 0];
  }

  private async write(calls: readonly Call[]): Promise<void> {
    const startedAt = performance.now();
    try {
      const results = await this.many(
        calls.map((call) => call.job),
        undefined,
        calls.length > 1,
      );
      for (let index = 0; index < calls.length; index++) calls[index].resolve(results[index]);
    } catch (error) {
      // The callers are strangers to each other, so one's fault must not fail the rest.
      if (calls.length > 1 && isRefusal(error)) await this.split(calls, startedAt);
      else if (error instanceof EnqueueError && calls.length > 1) this.share(calls, error);
      else for (const call of calls) call.reject(error);
    }
  }

  private async split(calls: readonly Call[], startedAt: number): Promise<void> {
    const stopTimer = startTimer(Math.max(0, startedAt + SPLIT_DEADLINE_MS - performance.now()), () => {
      const late = new StoreUnavailableError('The job store did not answer in time');
      for (const call of calls) call.reject(this.unknownOutcome([call.job], late));
    });
    await Promise.all(calls.map((call) => this.write([call])));
    stopTimer();
  }

  private share(calls: readonly Call[], error: EnqueueError): void {
    const stored = new Map(error.stored.map(({ index, id }) => [index, id]));
    for (const [index, call] of calls.entries()) {
      const id = stored.get(index);
      if (id === undefined) call.reject(this.unknownOutcome([call.job], error.cause ?? error));
      else call.resolve({ id, duplicate: false });
    }
  }
}
