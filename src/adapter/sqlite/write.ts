import { randomInt } from 'node:crypto';
import type { Announcement } from './notices.js';
import { State } from './schema.js';
import type { Sql } from './sql.js';

/** Where a job waits. With a `key`, the jobs that share all three form a lane, of which only the head is ready. */
export type Place = [queue: string, name: string, key: string | null];

/**
 * One write transaction. It gathers what its changes imply (counts, lane heads and notices), and stores each once.
 *
 * A parked job always has a ready job ahead of it in its lane, a running job in its gate, or a row in `wakes`.
 */
export class Write implements Announcement {
  readonly ready = new Set<string>();
  /** The queues where something was set for later, which idle workers must hear of to set their timers. */
  readonly timed = new Set<string>();
  revoked = false;
  stamp = 0;
  private readonly pending = new Map<string, number>();
  private readonly finished = new Map<number, number>();
  private readonly gates = new Map<string, [name: string, key: string]>();

  constructor(
    readonly sql: Sql,
    readonly now: number,
  ) {}

  /** The state in which to store a pending job. `touchGate` then makes it ready if it heads its lane. */
  stateFor(runAt: number, key: string | null | undefined): number {
    if (runAt > this.now) return State.SCHEDULED;
    return typeof key === 'string' ? State.PARKED : State.READY;
  }

  /** Jobs became pending. */
  entered(queue: string, name: string, key: string | null | undefined, count = 1): void {
    this.countPending(queue, count);
    this.ready.add(queue);
    this.touchGate(name, key);
  }

  /** A gate gained or lost a waiting job, or one of its runs ended. */
  touchGate(name: string, key: string | null | undefined): void {
    if (typeof key === 'string') this.gates.set(`${name}\n${key}`, [name, key]);
  }

  countPending(queue: string, change: number): void {
    this.pending.set(queue, this.pendingChange(queue) + change);
  }

  countFinished(state: number, change: number): void {
    this.finished.set(state, (this.finished.get(state) ?? 0) + change);
  }

  pendingChange(queue: string): number {
    return this.pending.get(queue) ?? 0;
  }

  pendingIn(queue: string): number {
    return this.counter('pending', queue) + this.pendingChange(queue);
  }

  finishedIn(state: number): number {
    return this.counter('finished', String(state)) + (this.finished.get(state) ?? 0);
  }

  /** Makes ready the head of each lane of each touched gate. */
  promoteHeads(): void {
    for (const [name, key] of this.gates.values()) {
      for (let queue = ''; ;) {
        const head = this.sql.row<[string, number, number]>(
          `SELECT queue, seq, state FROM {jobs} INDEXED BY {jobs_lane}
           WHERE name = ? || '' AND key = ? || '' AND queue > ? || '' AND {IN_LANE} ORDER BY queue, priority, run_at, seq LIMIT 1`,
          name,
          key,
          queue,
        );
        if (!head) break;
        queue = head[0];
        if (head[2] === State.READY) continue;
        this.setState(head[1], State.READY);
        this.ready.add(queue);
      }
    }
    this.gates.clear();
  }

  setState(seq: number, state: number): void {
    this.sql.run('UPDATE {jobs} SET state = ? WHERE seq = ?', state, seq);
  }

  /** Stores what was gathered. It is the last step before the commit. */
  finish(): void {
    this.promoteHeads();
    for (const [queue, change] of this.pending) this.add('pending', queue, change);
    for (const [state, change] of this.finished) this.add('finished', String(state), change);
    if (this.ready.size === 0 && !this.revoked) return;
    this.stamp = randomInt(2 ** 47);
    for (const name of this.revoked ? ['', ...this.ready] : this.ready) this.set('notice', name, this.stamp);
  }

  set(kind: 'notice' | 'tick', name: string, value: number): void {
    this.sql.run(
      'INSERT INTO {counters} VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = excluded.value',
      kind,
      name,
      value,
    );
  }

  private counter(kind: string, name: string): number {
    return this.sql.value('SELECT value FROM {counters} WHERE kind = ? AND name = ?', kind, name) ?? 0;
  }

  private add(kind: string, name: string, change: number): void {
    if (change === 0) return;
    this.sql.run(
      'INSERT INTO {counters} VALUES (?, ?, ?) ON CONFLICT DO UPDATE SET value = value + excluded.value',
      kind,
      name,
      change,
    );
  }
}
