import { PayloadError, QueueFullError } from '../../job/errors.js';
import { areAlike } from '../alike.js';
import { callTimeoutMs, MAX_BATCH } from '../contract/constants.js';
import type { InsertOptions, InsertResult, NewJob } from '../contract/inserting.js';
import type { Keyspace } from './keyspace.js';
import { byBytes, present, SEP, sizeField } from './record.js';

/** One insert is one command. This keeps it inside V8's longest string and the server's query buffer. */
const MAX_INSERT_LENGTH = 256 * 1024 * 1024;

type Group = { count: number } & Record<string, string | number | undefined>;

/** Jobs of one group share a record and are ordered by id. So a group goes on only while the ids ascend. */
function continuesGroup(previous: NewJob, job: NewJob): boolean {
  return (
    areAlike(previous, job) &&
    sizeField(job.payload) === sizeField(previous.payload) &&
    byBytes(previous.id, job.id) < 0
  );
}

/** Due now, with nothing but a payload. */
function isBare({ delayMs, runAt, key, batch, unique, meta, begun }: NewJob): boolean {
  return delayMs === 0 && (runAt ?? key ?? batch ?? unique ?? meta ?? begun) === undefined;
}

function groupOf(job: NewJob): Group {
  return {
    count: 1,
    name: job.name,
    queue: job.queue,
    priority: String(job.priority).padStart(7, '0'),
    delayMs: job.delayMs,
    runAt: job.runAt,
    key: present(job.key),
    batch: present(job.batch),
    unique: job.unique ? job.unique.until[0] + job.unique.key : '',
    attempts: String(job.begun?.attempts ?? 0),
    size: sizeField(job.payload),
    meta: job.meta,
    history: job.begun?.history,
    steps: job.begun?.steps,
  };
}

export async function insert(
  keyspace: Keyspace,
  jobs: readonly NewJob[],
  { maxPending, tick }: InsertOptions,
): Promise<InsertResult[]> {
  const groups: Group[] = [];
  const args = [''];
  let length = 0;
  for (let index = 0; index < jobs.length; index++) {
    const job = jobs[index];
    if (index > 0 && continuesGroup(jobs[index - 1], job)) groups[groups.length - 1].count++;
    else groups.push(groupOf(job));
    args.push(job.id, job.payload);
    length += job.payload.length;
  }
  if (length > MAX_INSERT_LENGTH) {
    throw new PayloadError('Redis takes at most 256 MB of payloads in one call. Enqueue these jobs in several calls.');
  }
  const appends = groups.length === 1 && jobs.length <= MAX_BATCH && !tick && !maxPending?.size && isBare(jobs[0]);
  args[0] = appends
    ? [groups[0].queue, groups[0].name, groups[0].priority, groups[0].size].join(SEP)
    : JSON.stringify({ groups, tick, maxPending: maxPending?.size ? Object.fromEntries(maxPending) : undefined });

  const reply = await keyspace.run<string[]>(appends ? 'append' : 'insert', args, callTimeoutMs(jobs.length));
  if (reply[0] === 'stale') return [];
  if (reply[0] === 'full') throw new QueueFullError(reply[1], maxPending!.get(reply[1])!);
  const results = jobs.map(({ id }) => ({ id, duplicate: false }));
  for (let at = 1; at < reply.length; at += 2) results[Number(reply[at])] = { id: reply[at + 1], duplicate: true };
  return results;
}
