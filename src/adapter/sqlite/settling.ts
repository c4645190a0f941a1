import type { ExchangeRequest, Outcome } from '../contract/working.js';
import { afterFailure, afterSuccess } from '../gate.js';
import { changeGate } from './gates.js';
import { holderOf } from './inserting.js';
import { State } from './schema.js';
import type { Write } from './write.js';

/** A claim that stands. Only a job with a gate has its name there. */
type Held = [seq: number, queue: string, name: string | null, key: string | null];

/** Records the outcomes whose claims stand, and returns the indexes of the others. */
export function settle(write: Write, worker: number | undefined, { outcomes, limits }: ExchangeRequest): number[] {
  if (outcomes.length === 0) return [];
  const { sql, now } = write;
  const claims = sql.json<[index: number, claim: number, ...Held][]>(
    `SELECT json_group_array(json_array(given.key, c.claim, c.seq, c.queue, c.name, c.key))
     FROM json_each(?) given
     CROSS JOIN {jobs} j INDEXED BY {jobs_id} ON j.id = given.value
     CROSS JOIN {claims} c ON c.seq = j.seq AND c.worker = ?`,
    JSON.stringify(outcomes.map(({ id }) => id)),
    worker,
  );
  const accepted = new Uint8Array(outcomes.length);
  const ended: number[] = [];
  const deleted: number[] = [];
  const completed: number[] = [];
  for (const [index, claim, seq, queue, name, key] of claims) {
    const outcome = outcomes[index];
    if (outcome.claim !== claim) continue;
    accepted[index] = 1;
    if (outcome.type === 'checkpoint') {
      checkpoint(write, seq, outcome);
      continue;
    }
    ended.push(seq);
    if (outcome.type === 'completed') {
      (outcome.keep ? completed : deleted).push(seq);
      if (outcome.keep && outcome.result !== undefined) {
        sql.run('UPDATE {jobs} SET result = ? WHERE seq = ?', outcome.result, seq);
      }
    } else if (outcome.type === 'release') release(write, [seq, queue, name, key], outcome);
    else fail(write, [seq, queue, name, key], outcome);

    if (name === null || key === null) continue;
    write.touchGate(name, key);
    const breaker = limits.get(name)?.breaker;
    if (!breaker || outcome.type === 'release') continue;
    if (outcome.type === 'completed') changeGate(write, name, key, afterSuccess);
    else if (outcome.tripsBreaker) changeGate(write, name, key, (state) => afterFailure(state, breaker, now));
  }

  if (deleted.length > 0) {
    sql.run('DELETE FROM {jobs} WHERE seq IN (SELECT value FROM json_each(?))', JSON.stringify(deleted));
  }
  if (completed.length > 0) {
    sql.run(
      `UPDATE OR FAIL {jobs} SET state = {COMPLETED}, finished_at = ?, attempts = attempts + 1, unique_held = NULL
       WHERE seq IN (SELECT value FROM json_each(?))`,
      now,
      JSON.stringify(completed),
    );
    write.countFinished(State.COMPLETED, completed.length);
  }
  sql.run('DELETE FROM {claims} WHERE seq IN (SELECT value FROM json_each(?))', JSON.stringify(ended));

  const rejected: number[] = [];
  for (let index = 0; index < accepted.length; index++) if (!accepted[index]) rejected.push(index);
  return rejected;
}

function checkpoint({ sql }: Write, seq: number, { steps, progress, begun }: Outcome & { type: 'checkpoint' }): void {
  if (steps !== undefined) sql.run(`UPDATE {jobs} SET steps = coalesce(steps, '') || ? WHERE seq = ?`, steps, seq);
  if (progress !== undefined) sql.run('UPDATE {jobs} SET progress = ? WHERE seq = ?', progress, seq);
  if (begun) sql.run('UPDATE {claims} SET begun = 1 WHERE seq = ?', seq);
}

function fail(write: Write, [seq, queue, name, key]: Held, outcome: Outcome & { type: 'retry' | 'dead' }): void {
  const record = [outcome.attempts, outcome.history, outcome.lastError, seq];
  if (outcome.type === 'dead') {
    write.sql.run(
      `UPDATE {jobs} SET state = {DEAD}, finished_at = ?, failure_group = ?, unique_held = NULL,
         attempts = ?, history = ?, last_error = ? WHERE seq = ?`,
      write.now,
      outcome.group,
      ...record,
    );
    write.countFinished(State.DEAD, 1);
    return;
  }
  const runAt = write.now + outcome.delayMs;
  write.sql.run(
    'UPDATE {jobs} SET state = ?, run_at = ?, attempts = ?, history = ?, last_error = ? WHERE seq = ?',
    write.stateFor(runAt, key),
    runAt,
    ...record,
  );
  write.entered(queue, name ?? '', key);
  if (runAt > write.now) write.timed.add(queue);
}

function release(write: Write, [seq, queue, name, key]: Held, { delayMs, gate }: Outcome & { type: 'release' }): void {
  const { sql, now } = write;
  if (gate) {
    ({ name, key } = gate);
    const [id, unique] = sql.row<[string, string | null]>('SELECT id, unique_key FROM {jobs} WHERE seq = ?', seq)!;
    // Under its new name the unique key may be taken. Both jobs were acknowledged, so both stay.
    const taken = unique !== null && (holderOf(sql, name, unique) ?? id) !== id;
    sql.run(
      'UPDATE {jobs} SET name = ?, key = ?, unique_held = iif(?, NULL, unique_held) WHERE seq = ?',
      name,
      key,
      Number(taken),
      seq,
    );
  }
  const runAt = delayMs === undefined ? undefined : now + delayMs;
  const state = write.stateFor(runAt ?? now, key);
  sql.run('UPDATE {jobs} SET state = ?, run_at = coalesce(?, run_at) WHERE seq = ?', state, runAt, seq);
  write.entered(queue, name ?? '', key);
  if (state === State.SCHEDULED) write.timed.add(queue);
}
