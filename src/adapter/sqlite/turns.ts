import { performance } from 'node:perf_hooks';
import { setImmediate as nextTurn, setTimeout as sleep } from 'node:timers/promises';
import { StoreUnavailableError } from '../../job/errors.js';
import { callTimeoutMs } from '../contract/constants.js';
import { ignore } from '../ignore.js';
import type { SqliteConnection } from './options.js';
import { codeOf } from './sql.js';

/** Calls that follow one another for longer than this let the event loop turn. */
const SLICE_MS = 4;

const LOCKED = /^SQLITE_(BUSY|LOCKED|PROTOCOL)/;
const UNAVAILABLE = /^SQLITE_(FULL|IOERR|CANTOPEN|READONLY|NOMEM|CORRUPT|NOTADB)/;

/** When a call that begins now must give up, on the clock of `performance`. */
export function deadlineFor(jobs = 0): number {
  return performance.now() + callTimeoutMs(jobs);
}

/**
 * Decides when the driver's synchronous calls run. SQLite would wait for a lock by sleeping in the event loop's thread,
 * so its busy timeout is off and the waiting is done here.
 */
export class Turns {
  private closed = false;
  private sliceStart?: number;
  private waitingWrites = 0;
  private lastWrite = Promise.resolve();
  private lastDeadline = 0;

  constructor(
    private readonly location: string,
    private readonly app?: SqliteConnection,
  ) {}

  /** Runs `work`, again if need be. In WAL mode it does not wait for writers. */
  read<Result>(work: () => Result): Promise<Result> {
    return this.attempt(work, deadlineFor(), false);
  }

  /** Runs `work` after earlier writes, once the file is unlocked and the app's connection is in no transaction. */
  async write<Result>(work: () => Result, deadline = deadlineFor()): Promise<Result> {
    const start = (): Promise<Result> => this.attempt(work, deadline, true);
    // Writes keep their order, but none waits behind one that may outlast its deadline.
    const queues = this.waitingWrites++ > 0 && this.lastDeadline <= deadline;
    const written = queues ? this.lastWrite.then(start) : start();
    [this.lastWrite, this.lastDeadline] = [written.then(ignore, ignore), deadline];
    try {
      return await written;
    } finally {
      this.waitingWrites--;
    }
  }

  close(): void {
    this.closed = true;
  }

  /** Turns a failure of the disk or a lock into `StoreUnavailableError`. */
  explain(error: unknown): unknown {
    const code = codeOf(error);
    if (!LOCKED.test(code) && !UNAVAILABLE.test(code)) return error;
    return this.unavailable(`${(error as Error).message} (${code})`, error);
  }

  private async attempt<Result>(work: () => Result, deadline: number, writes: boolean): Promise<Result> {
    if (this.sliceStart !== undefined && performance.now() - this.sliceStart > SLICE_MS) await nextTurn();
    for (let tries = 0; ; tries++) {
      if (this.closed) throw this.unavailable('the adapter is closed');
      let cause: unknown;
      if (!(writes && this.app?.inTransaction)) {
        try {
          this.startSlice();
          return work();
        } catch (error) {
          if (!LOCKED.test(codeOf(error))) throw this.explain(error);
          cause = error;
        }
      }
      // Busy writers leave only short gaps, so look often until it is plain that one transaction is long.
      const pause = tries < 500 ? 1 : 10;
      if (performance.now() + pause >= deadline - 50) {
        const holder = cause ? 'another connection kept it locked' : "the app's connection stayed in a transaction";
        throw this.unavailable(`${holder}. To enqueue inside a transaction, pass the option "transaction"`, cause);
      }
      await sleep(pause);
    }
  }

  private startSlice(): void {
    if (this.sliceStart !== undefined) return;
    this.sliceStart = performance.now();
    void nextTurn().then(() => (this.sliceStart = undefined));
  }

  private unavailable(reason: string, cause?: unknown): StoreUnavailableError {
    return new StoreUnavailableError(`The job store ${this.location} is unavailable: ${reason}.`, { cause });
  }
}
