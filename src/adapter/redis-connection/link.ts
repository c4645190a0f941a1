import type { Redis } from 'ioredis';
import { callTimeoutMs } from '../contract/constants.js';
import { startDeadline } from '../deadline.js';
import type { Dialled } from './dialer.js';

const REDIAL_MS = 400;

/** Answers which mean that the namespace is served elsewhere now, or not at all. */
const WRONG_SERVER = /^(ERR Error running script.*-)?(MOVED|ASK|TRYAGAIN|CLUSTERDOWN|READONLY|LOADING|MASTERDOWN)\b/;

/** One connection, which is replaced whenever it closes, stalls or reaches the wrong server. */
export class Link {
  /** The connection, while there is one. */
  current?: Dialled & { hangUp: AbortController };
  private readonly attempts = new Set<AbortController>();
  private readonly waiters = new Set<(failure?: unknown) => void>();
  private redial?: NodeJS.Timeout;
  private closed = false;

  /** `dial` makes a connection that is ready for use. Aborting its signal must close it. */
  constructor(private readonly dial: (signal: AbortSignal) => Promise<Dialled>) {}

  /** Runs `send` once, on the connection or the one being made. After the deadline it is never run. */
  use<T>(send: (client: Redis) => Promise<T>, timeoutMs = callTimeoutMs()): Promise<T> {
    return new Promise((resolve, reject) => {
      let used: Link['current'];
      const cancel = startDeadline(timeoutMs, (error) => {
        this.waiters.delete(start);
        reject(error);
        if (used) this.replace(used);
      });
      const fail = (error: unknown): void => {
        cancel();
        reject(error);
        if (used && WRONG_SERVER.test((error as Error).message)) this.replace(used);
      };
      const start = (failure?: unknown): void => {
        used = this.current;
        if (!used) return fail(failure);
        send(used.client).then((value) => {
          cancel();
          resolve(value);
        }, fail);
      };
      if (this.current || this.closed) return start(this.closed && new Error('the adapter is closed'));
      this.waiters.add(start);
      if (this.attempts.size === 0) this.attempt();
    });
  }

  replace(connection = this.current): void {
    if (!connection || connection !== this.current) return;
    this.current = undefined;
    connection.hangUp.abort();
    if (!this.closed) this.keepDialling();
  }

  close(): void {
    this.closed = true;
    this.replace();
    this.stopDialling(new Error('the adapter is closed'));
  }

  /** Attempts overlap, so one that hangs does not delay the next, and a slow one still has time to succeed. */
  private keepDialling(): void {
    this.redial ??= setInterval(() => this.attempt(), REDIAL_MS);
  }

  private attempt(): void {
    this.keepDialling();
    const hangUp = new AbortController();
    const cancel = startDeadline(callTimeoutMs(), () => {
      this.attempts.delete(hangUp);
      hangUp.abort();
    });
    hangUp.signal.addEventListener('abort', cancel);
    this.attempts.add(hangUp);
    this.dial(hangUp.signal).then(
      (dialled) => {
        cancel();
        if (!this.attempts.delete(hangUp)) return;
        const connection = (this.current = { ...dialled, hangUp });
        dialled.client.once('end', () => this.replace(connection));
        this.stopDialling();
      },
      (error: unknown) => {
        hangUp.abort();
        if (this.attempts.delete(hangUp)) this.wake(error);
      },
    );
  }

  private stopDialling(failure?: Error): void {
    clearInterval(this.redial);
    this.redial = undefined;
    for (const attempt of this.attempts) attempt.abort();
    this.attempts.clear();
    this.wake(failure);
  }

  private wake(failure: unknown): void {
    const waiters = [...this.waiters];
    this.waiters.clear();
    for (const waiter of waiters) waiter(failure);
  }
}
