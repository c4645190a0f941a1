import { MAX_AHEAD_BYTES, MAX_BATCH, MAX_CLAIM_BYTES } from '../contract/constants.js';
import type { QueueSettings } from '../contract/managing.js';
import type { ClaimedJob, ExchangeRequest, Want } from '../contract/working.js';
import { Gate, wakeLanes } from './gates.js';
import { ReadyOrder, type Candidate } from './ready-order.js';
import { State } from './schema.js';
import type { Write } from './write.js';

type JobRow = [
  id: string,
  name: string,
  priority: number,
  attempts: number,
  losses: number,
  enqueuedAt: number,
  firstDueAt: number,
  payload: string,
  key: string | null,
  meta: string | null,
  history: string | null,
  steps: string | null,
  freesUnique: number | null,
];

/** The claiming half of one exchange. */
export class Claim {
  readonly jobs: ClaimedJob[] = [];
  /** When to ask again, if a want was not filled. */
  nextDueAt = Infinity;
  private readonly gates = new Map<string, Gate>();
  private bytes = 0;
  /** How many more jobs may be moved without being claimed. It bounds the time for which the event loop is held. */
  private moves = 2 * MAX_BATCH;

  constructor(
    private readonly write: Write,
    private readonly worker: number,
    private readonly request: ExchangeRequest,
  ) {}

  run(queues: ReadonlyMap<string, QueueSettings>): void {
    const { write } = this;
    if (wakeLanes(write)) this.dueAt(write.now);
    const wants = this.request.wants.filter(({ queue }) => !queues.get(queue)?.paused);
    for (const { queue } of wants) this.promoteDue(queue);
    write.promoteHeads();
    let filled = wants.length === this.request.wants.length;
    for (const want of wants) {
      const settings = queues.get(want.queue);
      const count = settings ? this.claimLimited(want, settings) : this.claim(want);
      if (count < want.slots + want.ahead) filled = false;
    }
    for (const gate of this.gates.values()) gate.save();
    if (filled) this.nextDueAt = Infinity;
    else this.dueAt(write.sql.value('SELECT min(wake_at) FROM {wakes}'));
  }

  private dueAt(time = Infinity): void {
    this.nextDueAt = Math.min(this.nextDueAt, time);
  }

  private promoteDue(queue: string): void {
    const { sql, now } = this.write;
    const earliest = (): number | undefined =>
      sql.value(
        'SELECT min(run_at) FROM {jobs} INDEXED BY {jobs_scheduled} WHERE state = {SCHEDULED} AND queue = ?',
        queue,
      );
    const first = earliest();
    if (first === undefined || first > now) return this.dueAt(first);
    // Each queue gets a few, however many the queues before it had.
    const due = sql.json<[number, string, string | null][]>(
      `SELECT json_group_array(json_array(seq, name, key)) FROM (
         SELECT seq, name, key FROM {jobs} INDEXED BY {jobs_scheduled}
         WHERE state = {SCHEDULED} AND queue = ? AND run_at <= ? ORDER BY run_at LIMIT ? + 0)`,
      queue,
      now,
      Math.max(10, this.moves - MAX_BATCH),
    );
    this.moves -= due.length;
    sql.run(
      'UPDATE {jobs} SET state = iif(key IS NULL, {READY}, {PARKED}) WHERE seq IN (SELECT value FROM json_each(?))',
      JSON.stringify(due.map(([seq]) => seq)),
    );
    for (const [, name, key] of due) this.write.touchGate(name, key);
    this.dueAt(earliest());
  }

  private claimLimited({ queue, slots }: Want, settings: QueueSettings): number {
    const gate = Gate.ofQueue(this.write, queue, settings);
    const room = gate.room().count;
    const count = room > 0 ? this.claim({ queue, slots: Math.min(slots, room), ahead: 0 }) : 0;
    gate.take(count);
    gate.save();
    this.dueAt(gate.room().opensAt);
    return count;
  }

  private claim({ queue, slots, ahead }: Want): number {
    const { write } = this;
    const order = new ReadyOrder(write.sql, queue, this.request.names, slots + 1);
    const taken: number[] = [];
    /** Parked jobs that came to head their lanes in this pass. Those that it does not reach become ready. */
    const heads = new Set<number>();
    let gated = false;
    let parked = 0;
    while (taken.length < slots + ahead) {
      // Where jobs have gates, claiming ahead soon stops, so it is not worth reading far.
      const candidate = order.peek(gated ? Math.max(16, slots - taken.length) : slots + ahead - taken.length);
      if (!candidate) break;
      const [, , seq, bytes, key, state] = candidate;
      if (taken.length >= slots && (key !== null || this.bytes > MAX_AHEAD_BYTES)) break;
      if (this.bytes >= MAX_CLAIM_BYTES) {
        this.dueAt(write.now);
        break;
      }
      order.advance();
      if (key !== null) {
        gated = true;
        heads.delete(seq);
        if (!this.pass(order, queue, candidate, key, heads)) {
          if (state === State.READY) write.setState(seq, State.PARKED);
          if (--this.moves > 0 || ++parked < 10) continue;
          this.dueAt(write.now);
          break;
        }
      }
      taken.push(seq);
      this.bytes += bytes;
    }
    for (const seq of heads) write.setState(seq, State.READY);
    if (heads.size > 0) write.ready.add(queue);
    if (taken.length > 0) this.take(queue, taken);
    return taken.length;
  }

  /** Asks a job's gate for room, and lines up the next job of its lane. */
  private pass(order: ReadyOrder, queue: string, job: Candidate, key: string, heads: Set<number>): boolean {
    const { name } = order;
    const id = `${name}\n${key}`;
    const gate = this.gates.get(id) ?? Gate.ofJob(this.write, name, key, this.request.limits.get(name));
    this.gates.set(id, gate);
    const { count, opensAt } = gate.room();
    if (count === 0) {
      if (opensAt) gate.wake(queue, opensAt);
      return false;
    }
    gate.take(1);
    const next = this.write.sql.row<Candidate>(
      `SELECT priority, run_at, seq, octet_length(payload), key, state FROM {jobs} INDEXED BY {jobs_lane}
       WHERE name = ? || '' AND key = ? || '' AND queue = ? || '' AND (priority, run_at, seq) > (? + 0, ? + 0, ? + 0)
         AND {IN_LANE}
       ORDER BY priority, run_at, seq LIMIT 1`,
      name,
      key,
      queue,
      job[0],
      job[1],
      job[2],
    );
    if (next?.[5] !== State.PARKED) return true;
    const left = gate.room();
    if (left.count > 0) {
      order.offer(name, next);
      heads.add(next[2]);
    } else if (left.opensAt) gate.wake(queue, left.opensAt);
    return true;
  }

  private take(queue: string, taken: number[]): void {
    const { sql } = this.write;
    const seqs = JSON.stringify(taken);
    const rows = sql.rows<JobRow>(
      `SELECT j.id, name, priority, attempts, losses, enqueued_at, first_due_at, payload, j.key, meta, history, steps,
         unique_until = 'started'
       FROM json_each(?) taken CROSS JOIN {jobs} j ON seq = taken.value`,
      seqs,
    );
    sql.run('UPDATE OR FAIL {jobs} SET state = {RUNNING} WHERE seq IN (SELECT value FROM json_each(?))', seqs);
    sql.run(
      `INSERT OR FAIL INTO {claims} (seq, worker, claim, queue, name, key)
       SELECT seq, ?, ?, queue, iif(j.key IS NULL, NULL, name), j.key
       FROM json_each(?) taken CROSS JOIN {jobs} j ON seq = taken.value`,
      this.worker,
      this.request.claim,
      seqs,
    );
    for (const row of rows) {
      const [id, name, priority, attempts, losses, enqueuedAt, firstDueAt, payload, key, meta, history, steps] = row;
      const job: ClaimedJob = { id, name, queue, priority, payload, attempts, losses, enqueuedAt, firstDueAt };
      if (key !== null) job.key = key;
      if (meta !== null) job.meta = meta;
      if (history !== null) job.history = history;
      if (steps !== null) job.steps = steps;
      if (row[12]) sql.run('UPDATE {jobs} SET unique_held = NULL WHERE id = ?', id);
      this.jobs.push(job);
    }
    this.write.countPending(queue, -taken.length);
  }
}
