import { QueueFullError } from '../../job/errors.js';
import { areAlike } from '../alike.js';
import type { InsertOptions, InsertResult, NewJob } from '../contract/inserting.js';
import type { Sql } from './sql.js';
import type { Write } from './write.js';

export function insertJobs(write: Write, jobs: readonly NewJob[], { tick, maxPending }: InsertOptions): InsertResult[] {
  if (tick) {
    const stored = write.sql.value(`SELECT value FROM {counters} WHERE kind = 'tick' AND name = ?`, tick.schedule);
    if (stored !== tick.previous) return [];
    write.set('tick', tick.schedule, tick.at);
  }
  const results: InsertResult[] = [];
  while (results.length < jobs.length) {
    const next = jobs.slice(results.length, results.length + ROWS_AT_ONCE);
    if (next.length === ROWS_AT_ONCE && next.every((job) => areAlike(job, next[0]))) {
      results.push(...insertAlike(write, next));
    } else for (const job of next) results.push(insertJob(write, job));
  }
  for (const [queue, max] of maxPending ?? []) {
    if (write.pendingChange(queue) > 0 && write.pendingIn(queue) > max) throw new QueueFullError(queue, max);
  }
  return results;
}

/** The id of the job that holds a unique key. */
export function holderOf(sql: Sql, name: string, key: string): string | undefined {
  return sql.value<string>(
    'SELECT id FROM {jobs} INDEXED BY {jobs_unique} WHERE name = ? AND unique_key = ? AND unique_held IS NOT NULL',
    name,
    key,
  );
}

const COLUMNS = 'state, id, queue, name, priority, run_at, first_due_at, enqueued_at, payload';
const INSERT_PLAIN = `INSERT OR IGNORE INTO {jobs} (${COLUMNS}) VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)`;
const INSERT_FULL = `INSERT OR IGNORE INTO {jobs} (${COLUMNS}, key, meta, batch, unique_key, unique_until, unique_held)
  VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)`;

const ROWS_AT_ONCE = 25;
const INSERT_ALIKE = `INSERT OR IGNORE INTO {jobs} (${COLUMNS}, key, meta, batch)
  SELECT ?, column1, ?, ?, ?, ?, ?, ?, column2, ?, ?, ? FROM (VALUES ${Array(ROWS_AT_ONCE).fill('(?, ?)').join()})`;

function dueAt({ runAt, delayMs }: NewJob, now: number): number {
  return Math.max(now, runAt ?? now + delayMs);
}

function insertAlike(write: Write, jobs: readonly NewJob[]): InsertResult[] {
  const { sql, now } = write;
  const { queue, name, priority, key, meta, batch } = jobs[0];
  const runAt = dueAt(jobs[0], now);
  const values = [write.stateFor(runAt, key), queue, name, priority, runAt, runAt, now, key, meta, batch];
  for (const { id, payload } of jobs) values.push(id, payload);
  const count = sql.run(INSERT_ALIKE, ...values);
  if (count > 0) write.entered(queue, name, key, count);
  if (count === jobs.length) return jobs.map(({ id }) => ({ id, duplicate: false }));
  const fresh = new Set(sql.column('SELECT id FROM {jobs} ORDER BY seq DESC LIMIT ?', count));
  return jobs.map((job) => (fresh.delete(job.id) ? { id: job.id, duplicate: false } : duplicateOf(sql, job)));
}

function insertJob(write: Write, job: NewJob): InsertResult {
  const { sql, now } = write;
  const { id, queue, name, key, meta, batch, unique, begun } = job;
  const runAt = dueAt(job, now);
  const values = [write.stateFor(runAt, key), id, queue, name, job.priority, runAt, runAt, now, job.payload];
  // Each bound value costs, null too, and most jobs have none of the rest.
  const stored =
    (key ?? meta ?? batch ?? unique) === undefined
      ? sql.run(INSERT_PLAIN, ...values)
      : sql.run(INSERT_FULL, ...values, key, meta, batch, unique?.key, unique?.until, unique && 1);
  if (stored) {
    if (begun) {
      const { attempts, history, steps } = begun;
      sql.run('UPDATE {jobs} SET attempts = ?, history = ?, steps = ? WHERE id = ?', attempts, history, steps, id);
    }
    write.entered(queue, name, key);
    return { id, duplicate: false };
  }
  return duplicateOf(sql, job);
}

function duplicateOf(sql: Sql, { id, name, unique }: NewJob): InsertResult {
  const holder =
    sql.value<string>('SELECT id FROM {jobs} WHERE id = ?', id) ?? (unique && holderOf(sql, name, unique.key));
  // OR IGNORE also passes over a missing value, which must not be taken for a duplicate.
  if (holder === undefined) throw new TypeError(`The job "${id}" lacks a field that every job must have.`);
  return { id: holder, duplicate: true };
}
