import { THROUGHPUT_MS } from '../contract/constants.js';
import type { Heartbeat, HeartbeatReply, RunCounts } from '../contract/working.js';
import { expireGates, wakeLanes } from './gates.js';
import type { Presence } from './presence.js';
import { prune } from './retention.js';
import { FINISHED } from './schema.js';
import type { Sql } from './sql.js';
import { forget, recover, register, workerNumber } from './workers.js';
import type { Write } from './write.js';

const MINUTE_MS = 60_000;

export function loadTicks(sql: Sql): Record<string, number> {
  return Object.fromEntries(sql.rows<[string, number]>(`SELECT name, value FROM {counters} WHERE kind = 'tick'`));
}

export function heartbeat(write: Write, beat: Heartbeat, presence: Presence): HeartbeatReply {
  const { sql, now } = write;
  const { id } = beat.worker;
  if (beat.leaving) forget(write, id, false, presence);
  else register(write, beat.worker, presence);

  if (beat.judge) recover(write, presence);
  dropStatistics(sql);
  recordRuns(write, beat.runs);
  const cutShort = [
    prune(write, FINISHED.completed, beat.retention.completed),
    prune(write, FINISHED.cancelled, beat.retention.cancelled),
    prune(write, FINISHED.dead, beat.retention.dead),
    expireGates(write),
    wakeLanes(write),
  ];
  const held = sql.json<HeartbeatReply['held']>(
    `SELECT json_group_array(json_object('id', id, 'claim', claim))
     FROM {claims} CROSS JOIN {jobs} USING (seq) WHERE worker = ?`,
    workerNumber(sql, id),
  );
  return { now, held, queues: pendingQueues(write), ticks: loadTicks(sql), more: cutShort.includes(true) };
}

/**
 * Undoes an `ANALYZE` or `PRAGMA optimize` of our tables. A queue is often near empty when measured, and SQLite would
 * then scan a later backlog instead of seeking in it.
 */
function dropStatistics(sql: Sql): void {
  let dropped = 0;
  for (const table of sql.column(`SELECT name FROM sqlite_schema WHERE name IN ('sqlite_stat1', 'sqlite_stat4')`)) {
    dropped += sql.run(`DELETE FROM ${table} WHERE tbl GLOB 'retriable:*'`);
  }
  if (dropped === 0) return;
  // This connection reloads statistics on that ANALYZE, and the others when the schema has changed.
  for (const step of ['ANALYZE sqlite_schema', 'CREATE VIEW {reload} AS SELECT 1', 'DROP VIEW {reload}']) sql.run(step);
}

function recordRuns({ sql, now }: Write, runs: readonly RunCounts[]): void {
  for (const { queue, completed, failed } of runs) {
    sql.run(
      `INSERT INTO {throughput} VALUES (?, ?, ?, ?)
       ON CONFLICT DO UPDATE SET completed = completed + excluded.completed, failed = failed + excluded.failed`,
      now - (now % MINUTE_MS),
      queue,
      completed,
      failed,
    );
  }
  sql.run('DELETE FROM {throughput} WHERE minute < ?', now - THROUGHPUT_MS);
}

/** Lists the queues that have pending jobs, and drops the counters of those that have none. */
function pendingQueues(write: Write): string[] {
  const queues = new Set(write.ready);
  for (const [queue, count] of write.sql.rows<[string, number]>(
    `SELECT name, value FROM {counters} WHERE kind = 'pending'`,
  )) {
    if (count > 0) queues.add(queue);
    else write.sql.run(`DELETE FROM {counters} WHERE kind IN ('pending', 'notice') AND name = ?`, queue);
  }
  return [...queues];
}
