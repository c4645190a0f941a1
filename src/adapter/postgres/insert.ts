import { setTimeout as sleep } from 'node:timers/promises';
import { QueueFullError, StoreUnavailableError } from '../../job/errors.js';
import { callTimeoutMs } from '../contract/constants.js';
import type { InsertOptions, InsertResult, NewJob } from '../contract/inserting.js';
import { DeadlineError, withDeadline } from '../deadline.js';
import { InsertBlockedError } from '../insert-blocked.js';
import { decodeInsert, encodeInsert, toChunks, type InsertReply } from './insert-codec.js';
import type { Routines } from './routines.js';
import { replyOf, toRunQuery, type RunQuery } from './transaction.js';

type Chunks = (readonly NewJob[])[];

const LONGEST_REST_MS = 250;
const OWN = { begin: 'begin isolation level read committed', commit: 'commit', rollback: 'rollback' };
const BORROWED = { begin: 'savepoint enqueue', commit: 'release enqueue', rollback: 'rollback to enqueue' };

/** Stores jobs, all or none, in a transaction of their own or in the app's. */
export async function insert(
  routines: Routines,
  jobs: readonly NewJob[],
  options: InsertOptions,
): Promise<InsertResult[]> {
  const chunks = toChunks(jobs);
  const deadline = performance.now() + Math.max(callTimeoutMs(jobs.length), chunks.length * callTimeoutMs());
  let replies: InsertReply[];
  for (let restMs = 10; ; restMs = Math.min(restMs * 2, LONGEST_REST_MS)) {
    replies = await send(routines, chunks, options, deadline - performance.now());
    if (!replies.at(-1)!.blocked) break;
    if (options.coalesced) throw new InsertBlockedError();
    if (deadline - performance.now() < 3 * LONGEST_REST_MS) {
      throw new StoreUnavailableError(
        'Another transaction, still open, has enqueued a job with this id or unique key.',
      );
    }
    await sleep(restMs * (0.5 + Math.random() / 2));
  }
  const { fullQueue, staleTick } = replies.at(-1)!;
  if (fullQueue !== undefined) throw new QueueFullError(fullQueue, options.maxPending!.get(fullQueue)!);
  if (staleTick) return [];
  const results: InsertResult[][] = [];
  for (const [index, { duplicates = {} }] of replies.entries()) {
    await findHiddenHolders(routines, chunks[index], duplicates);
    results.push(decodeInsert(chunks[index], duplicates));
  }
  return results.length === 1 ? results[0] : results.flat();
}

async function send(
  routines: Routines,
  chunks: Chunks,
  options: InsertOptions,
  timeoutMs: number,
): Promise<InsertReply[]> {
  const { connections, schema } = routines;
  if (options.transaction !== undefined) {
    const sent = sendChunks(toRunQuery(options.transaction), BORROWED, schema, chunks, options);
    return withDeadline(sent, timeoutMs).catch((error: unknown) => {
      if (!(error instanceof DeadlineError)) throw error;
      throw new StoreUnavailableError(`An enqueue in the app's transaction got ${error.message}. Roll it back.`);
    });
  }
  if (chunks.length === 1) {
    return [JSON.parse(await routines.text('general', 'enqueue', encodeInsert(chunks[0], options), timeoutMs))];
  }
  return connections.use(
    'general',
    (client) => sendChunks((sql, values) => client.query(sql, values), OWN, schema, chunks, options),
    timeoutMs,
  );
}

/** Stops at the first chunk that is refused, and undoes those before it. */
async function sendChunks(
  run: RunQuery,
  control: typeof OWN,
  schema: string,
  chunks: Chunks,
  options: InsertOptions,
): Promise<InsertReply[]> {
  const sql = `select ${schema}.dispatch('enqueue', $1, $2, $3) as reply`;
  const replies: InsertReply[] = [];
  if (chunks.length > 1) await run(control.begin, []);
  for (const chunk of chunks) {
    const values = encodeInsert(chunk, replies.length === 0 ? options : { ...options, tick: undefined });
    replies.push(JSON.parse(replyOf(await run(sql, values))) as InsertReply);
    if (!replies.at(-1)!.duplicates) break;
  }
  if (chunks.length > 1) await run(replies.at(-1)!.duplicates ? control.commit : control.rollback, []);
  return replies;
}

/** A transaction with a fixed snapshot can be refused a unique key by a job that it cannot see. We can. */
async function findHiddenHolders(
  { connections, schema }: Routines,
  jobs: readonly NewJob[],
  duplicates: Record<string, string | null>,
): Promise<void> {
  for (const position in duplicates) {
    const { name, unique } = jobs[Number(position) - 1];
    if (duplicates[position] !== null || !unique) continue;
    const sql = `select id from ${schema}.jobs where name = $1 and held_key = $2`;
    const [holder] = await connections.query<{ id: string }>('general', sql, [name, unique.key]);
    duplicates[position] = holder?.id ?? null;
  }
}
