import { MAX_BATCH } from '../contract/constants.js';
import type { QueueSettings } from '../contract/managing.js';
import type { ExchangeRequest, GateLimits } from '../contract/working.js';
import { afterClaims, expiryOf, roomIn, type GateState, type Room } from '../gate.js';
import type { Sql } from './sql.js';
import type { Write } from './write.js';

/** The name under which a queue's gate is stored. No job has it. */
const QUEUE_GATE = '';

/** A gate during one claim. */
export class Gate {
  private state: GateState;
  private readonly running: number;
  private taken = 0;

  private constructor(
    private readonly write: Write,
    private readonly name: string,
    private readonly key: string,
    private readonly limits: GateLimits,
    countRunning: () => number,
  ) {
    this.state = limits.rate || limits.breaker ? loadGate(write.sql, name, key) : {};
    this.running = limits.concurrency !== undefined || this.state.breaker?.trips ? countRunning() : 0;
  }

  static ofJob(write: Write, name: string, key: string, limits: GateLimits = {}): Gate {
    const count = (): number => write.sql.value('SELECT count(*) FROM {claims} WHERE name = ? AND key = ?', name, key)!;
    return new Gate(write, name, key, limits, count);
  }

  static ofQueue(write: Write, queue: string, limits: GateLimits): Gate {
    const count = (): number => write.sql.value('SELECT count(*) FROM {claims} WHERE queue = ?', queue)!;
    return new Gate(write, QUEUE_GATE, queue, limits, count);
  }

  room(): Room {
    return roomIn(this.state, this.limits, this.running + this.taken, this.write.now);
  }

  take(count: number): void {
    this.taken += count;
    if (this.limits.rate && count > 0) this.state = afterClaims(this.state, this.limits.rate, count, this.write.now);
  }

  /** Has a parked lane looked at again at `time`. */
  wake(queue: string, time: number): void {
    this.write.timed.add(queue);
    const limits = JSON.stringify(this.limits);
    this.write.sql.run(
      'INSERT OR REPLACE INTO {wakes} VALUES (?, ?, ?, ?, ?)',
      this.name,
      this.key,
      queue,
      time,
      limits,
    );
  }

  save(): void {
    if (this.limits.rate && this.taken > 0) saveGate(this.write, this.name, this.key, this.state);
  }
}

export function changeGate(write: Write, name: string, key: string, change: (state: GateState) => GateState): void {
  const before = loadGate(write.sql, name, key);
  const after = change(before);
  if (after !== before) saveGate(write, name, key, after);
}

/** Reopens a batch of the lanes whose time has come, and tells whether more may be due. */
export function wakeLanes(write: Write): boolean {
  const due = write.sql.rows<[string, string, string]>(
    'SELECT name, key, queue FROM {wakes} INDEXED BY {wakes_due} WHERE wake_at <= ? ORDER BY wake_at LIMIT ? + 0',
    write.now,
    MAX_BATCH,
  );
  for (const [name, key, queue] of due) {
    write.sql.run('DELETE FROM {wakes} WHERE name = ? AND key = ? AND queue = ?', name, key, queue);
    write.touchGate(name, key);
  }
  return due.length === MAX_BATCH;
}

/** Deletes a batch of the gates that have nothing left to remember, and tells whether there may be more. */
export function expireGates({ sql, now }: Write): boolean {
  const removed = sql.run(
    `DELETE FROM {gates} WHERE (name, key) IN (
       SELECT name, key FROM {gates} INDEXED BY {gates_expiry} WHERE expires_at <= ? LIMIT ? + 0)`,
    now,
    MAX_BATCH,
  );
  return removed === MAX_BATCH;
}

/** Reopens the lanes that other limits may have shut, so that a deploy which loosens a limit takes effect at once. */
export function adoptLimits(write: Write, { names, limits }: ExchangeRequest): void {
  for (const name of names) {
    const own = JSON.stringify(limits.get(name) ?? {});
    write.sql.run('UPDATE {wakes} SET wake_at = ? WHERE name = ? AND limits != ?', write.now, name, own);
  }
  const busy = write.sql.rows<[string, string]>('SELECT DISTINCT name, key FROM {claims} WHERE key IS NOT NULL');
  for (const [name, key] of busy) write.touchGate(name, key);
}

/** The queues that are paused or limited. */
export function loadQueues(sql: Sql): Map<string, QueueSettings> {
  const rows = sql.rows<[string, string]>('SELECT queue, settings FROM {queues}');
  return new Map(rows.map(([queue, settings]) => [queue, JSON.parse(settings) as QueueSettings]));
}

/** After runs have ended: announces each queue whose concurrency limit has room for jobs that wait. */
export function announceRoom(write: Write, queues = loadQueues(write.sql)): void {
  for (const [queue, settings] of queues) {
    if (settings.paused || settings.concurrency === undefined || write.pendingIn(queue) === 0) continue;
    const { count, opensAt } = Gate.ofQueue(write, queue, settings).room();
    if (count > 0 || opensAt) write.ready.add(queue);
  }
}

function loadGate(sql: Sql, name: string, key: string): GateState {
  const state = sql.value<string>('SELECT state FROM {gates} WHERE name = ? AND key = ?', name, key);
  return state ? (JSON.parse(state) as GateState) : {};
}

function saveGate({ sql, now }: Write, name: string, key: string, state: GateState): void {
  const expiresAt = expiryOf(state);
  if (expiresAt <= now) {
    sql.run('DELETE FROM {gates} WHERE name = ? AND key = ?', name, key);
    return;
  }
  const tripped = state.breaker?.trips ? 1 : 0;
  sql.run(
    'INSERT OR REPLACE INTO {gates} VALUES (?, ?, ?, ?, ?)',
    name,
    key,
    expiresAt,
    tripped,
    JSON.stringify(state),
  );
}
