import { MAX_BATCH } from '../contract/constants.js';
import type { RetentionRule } from '../contract/working.js';
import type { Write } from './write.js';

/** The most payload that one beat deletes for each rule: freeing a long row means reading all of its pages. */
const PRUNE_BYTES = 16 * 1024 * 1024;

/** Deletes one batch of the oldest jobs that a rule does not keep, and tells whether there may be more. */
export function prune(write: Write, state: number, { ageMs, count }: RetentionRule): boolean {
  const { sql, now } = write;
  const excess = count === undefined ? 0 : Math.max(0, write.finishedIn(state) - count);
  const oldest = (before: number, limit: number): [number, number][] =>
    sql.json(
      `SELECT json_group_array(json_array(seq, bytes)) FROM (
         SELECT seq, octet_length(payload) AS bytes FROM {jobs} INDEXED BY {jobs_finished}
         WHERE state > {RUNNING} AND state = ? + 0 AND finished_at < ? ORDER BY finished_at, seq LIMIT ? + 0)`,
      state,
      before,
      limit,
    );
  let rows = ageMs === undefined || excess >= MAX_BATCH ? [] : oldest(now - ageMs, MAX_BATCH);
  if (excess > rows.length) rows = oldest(Infinity, Math.min(excess, MAX_BATCH));
  if (rows.length === 0) return false;
  const seqs: number[] = [];
  for (let bytes = 0; seqs.length < rows.length && bytes < PRUNE_BYTES;) {
    bytes += rows[seqs.length][1];
    seqs.push(rows[seqs.length][0]);
  }
  sql.run('DELETE FROM {jobs} WHERE seq IN (SELECT value FROM json_each(?))', JSON.stringify(seqs));
  write.countFinished(state, -seqs.length);
  return seqs.length < rows.length || rows.length === MAX_BATCH;
}
