import { MAX_BATCH } from '../contract/constants.js';
import type { Selection, StoredJob } from '../contract/managing.js';
import { matches } from '../selection.js';
import type { Keyspace } from './keyspace.js';
import { byBytes, ID_IN_ENTRY, ID_IN_PLACE, parseRecord, SEP, splitList } from './record.js';

/** The most members that one script reads from all the sets that it merges. */
const MERGE_BUDGET = 20 * MAX_BATCH;

/** A step through the jobs of one state. `position` is where the next step starts if the job is the last one used. */
export interface Step {
  jobs: { id: string; position: string; job: StoredJob }[];
  /** Absent at the end. */
  next?: string;
}

/** Takes up to `size` candidates after a position. */
type Walk = (size: number, after?: string) => Promise<{ found: { id: string; position: string }[]; next?: string }>;

/** Whether a lane or a bucket can hold jobs of the selection. */
export function admits({ queues, names, group }: Selection, laneOrBucket: string): boolean {
  const [queue, name, bucketGroup] = laneOrBucket.split(SEP);
  return (queues?.includes(queue) ?? true) && (names?.includes(name) ?? true) && (!group || group === bucketGroup);
}

export async function lanesOf(keyspace: Keyspace, selection: Selection): Promise<string[]> {
  const queues = new Set(selection.queues ?? (await keyspace.members('queues')));
  const lanes = await Promise.all(
    [...queues].map(async (queue) => (await keyspace.members(`names:${queue}`)).map((name) => queue + SEP + name)),
  );
  return lanes.flat().filter((lane) => admits(selection, lane));
}

export async function bucketsOf(keyspace: Keyspace, selection: Selection): Promise<string[]> {
  return (await keyspace.members(`buckets:${selection.state}`)).filter((bucket) => admits(selection, bucket));
}

/** The selection's window, as bounds on entries of finished jobs. */
export function boundsOf({ from = 0, to = Infinity }: Selection): [min: string, max: string] {
  const bound = (time: number): string => (time >= 1e13 ? '+' : `(${String(Math.max(0, time)).padStart(13, '0')}`);
  return [bound(from), bound(to + 1)];
}

/** Walks several sorted sets as one, upwards from `start` or downwards from it. */
function merge(keyspace: Keyspace, keys: string[], sign: 1 | -1, [start, end]: string[], idAt: number): Walk {
  const command = sign === 1 ? 'ZRANGEBYLEX' : 'ZREVRANGEBYLEX';
  return async (size, after) => {
    const each = Math.min(size, Math.ceil(MERGE_BUDGET / keys.length));
    const args = [command, after === undefined ? start : `(${after}`, end, String(each), ...keys];
    const ranges = (await keyspace.run<string[]>('ranges', args)).map(splitList);
    const members = ranges.flat().sort((a, b) => sign * byBytes(a, b));
    // Past the last member read from a set that has more, the order is not known yet.
    const edges = new Set(ranges.map((range) => range[each - 1]));
    const known = members.findIndex((member) => edges.has(member)) + 1;
    const used = members.slice(0, Math.min(size, known || Infinity));
    return {
      found: used.map((position) => ({ id: position.slice(idAt), position })),
      next: known || used.length < members.length ? used.at(-1) : undefined,
    };
  };
}

async function walkRunning(keyspace: Keyspace): Promise<Walk> {
  const held = await keyspace.send(async (client) => {
    const workers = await client.zrange(`${keyspace.prefix}workers`, '0', '-1');
    return Promise.all(workers.map((worker) => client.hkeys(`${keyspace.prefix}held:${worker}`)));
  });
  const ids = [...new Set(held.flat())].filter((id) => id !== SEP).sort();
  return async (size, after = '') => {
    const rest = ids.filter((id) => id > after);
    return { found: rest.slice(0, size).map((id) => ({ id, position: id })), next: rest[size] && rest[size - 1] };
  };
}

async function walkOf(keyspace: Keyspace, selection: Selection): Promise<Walk> {
  const { state } = selection;
  if (state === 'running') return walkRunning(keyspace);
  if (state === 'pending') {
    // A job keeps its place when it moves between these two, so it is neither skipped nor seen twice.
    const keys = (await lanesOf(keyspace, selection)).flatMap((lane) => [`ready:${lane}`, `waiting:${lane}`]);
    return merge(keyspace, keys, 1, ['-', '+'], ID_IN_PLACE);
  }
  const buckets = (selection.queues ?? selection.names ?? selection.group) && (await bucketsOf(keyspace, selection));
  const keys = buckets && buckets.length <= 2 * MAX_BATCH ? buckets.map((bucket) => `${state}:${bucket}`) : [state];
  return merge(keyspace, keys, -1, boundsOf(selection).reverse(), ID_IN_ENTRY);
}

/** Prepares to step through the jobs of a selection. No step reads a payload. */
export async function scan(
  keyspace: Keyspace,
  selection: Selection,
): Promise<(size: number, after?: string) => Promise<Step>> {
  const walk = await walkOf(keyspace, selection);
  // The record of a running job says 'pending'. The walk has told the two apart already.
  const recorded: Selection = selection.state === 'running' ? { ...selection, state: 'pending' } : selection;
  return async (size, after) => {
    const { found, next } = await walk(size, after);
    if (found.length === 0) return { jobs: [], next };
    const ids = found.map(({ id }) => id);
    const [records, errors] = await keyspace.send((client) =>
      Promise.all([
        client.hmget(`${keyspace.prefix}records`, ...ids),
        selection.error === undefined ? [] : client.hmget(`${keyspace.prefix}error`, ...ids),
      ]),
    );
    const jobs = found.flatMap(({ id, position }, index) => {
      if (!records[index]) return [];
      const job = Object.assign(parseRecord(records[index]), {
        id,
        payload: '',
        lastError: errors[index] ?? undefined,
      });
      return matches(job, recorded) ? [{ id, position, job }] : [];
    });
    return { jobs, next };
  };
}
