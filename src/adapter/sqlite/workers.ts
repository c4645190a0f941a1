import { GONE_MS, SILENT_MS, SUSPECT_LOSSES } from '../contract/constants.js';
import type { WorkerInfo } from '../contract/working.js';
import { announceRoom } from './gates.js';
import type { Presence } from './presence.js';
import type { Sql } from './sql.js';
import type { Place, Write } from './write.js';

/** What stands for a registered worker in its claims. */
export function workerNumber(sql: Sql, id: string): number | undefined {
  return sql.value('SELECT number FROM {workers} WHERE id = ?', id);
}

export function register({ sql, now }: Write, worker: WorkerInfo, presence: Presence): void {
  const { id } = worker;
  presence.hold(id, workerNumber(sql, id) === undefined);
  sql.run(
    `INSERT INTO {workers} (id, beat_at, info) VALUES (?, ?, ?)
       ON CONFLICT (id) DO UPDATE SET beat_at = excluded.beat_at, info = excluded.info`,
    id,
    now,
    JSON.stringify(worker),
  );
}

/** Forgets the workers that are dead. */
export function recover(write: Write, presence: Presence): void {
  const { sql, now } = write;
  const silent = sql.rows<[string, number]>('SELECT id, beat_at FROM {workers} WHERE beat_at < ?', now - SILENT_MS);
  for (const [id, beatAt] of silent) if (beatAt < now - GONE_MS || !presence.has(id)) forget(write, id, true, presence);
}

/** Hands back a worker's jobs to their old places, and removes every trace of it. */
export function forget(write: Write, id: string, lost: boolean, presence: Presence): void {
  const { sql, now } = write;
  const worker = workerNumber(sql, id);
  const held = sql.rows<[seq: number, losses: number, begun: number | null, ...Place]>(
    'SELECT seq, losses, begun, j.queue, j.name, j.key FROM {claims} CROSS JOIN {jobs} j USING (seq) WHERE worker = ?',
    worker,
  );
  for (const [seq, losses, begun, queue, name, key] of held) {
    const blamed = lost && (losses < SUSPECT_LOSSES || begun !== null);
    sql.run(
      'UPDATE {jobs} SET state = ?, losses = ? WHERE seq = ?',
      write.stateFor(now, key),
      losses + Number(blamed),
      seq,
    );
    write.entered(queue, name, key);
  }
  sql.run('DELETE FROM {claims} WHERE worker = ?', worker);
  sql.run('DELETE FROM {workers} WHERE number = ?', worker);
  if (held.length > 0) announceRoom(write);
  presence.remove(id);
}
