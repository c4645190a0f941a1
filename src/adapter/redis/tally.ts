import { MAX_BATCH } from '../contract/constants.js';
import type { Selection, StoredJob, Tally } from '../contract/managing.js';
import { isFinished, tallyJobs } from '../selection.js';
import type { Keyspace } from './keyspace.js';
import { SEP } from './record.js';
import { admits, boundsOf, bucketsOf, lanesOf, scan } from './scan.js';

type Counts = [count: number, number, number];

function rowOf(laneOrBucket: string, count: number): Tally {
  const [queue, name, group] = laneOrBucket.split(SEP);
  return group ? { queue, name, group, count } : { queue, name, count };
}

async function inBatches(items: string[], run: (batch: string[]) => Promise<Counts[]>): Promise<Counts[]> {
  const counts: Counts[] = [];
  for (let from = 0; from < items.length; from += MAX_BATCH)
    counts.push(...(await run(items.slice(from, from + MAX_BATCH))));
  return counts;
}

async function tallyPending(keyspace: Keyspace, selection: Selection): Promise<Tally[]> {
  const lanes = await lanesOf(keyspace, selection);
  const counts = await inBatches(lanes, (batch) => keyspace.run('tally-pending', batch));
  return counts.map(([count, due, oldestDueAt], index) => ({
    ...rowOf(lanes[index], count),
    due,
    oldestDueAt: due > 0 ? oldestDueAt : undefined,
  }));
}

async function tallyRunning(keyspace: Keyspace, selection: Selection): Promise<Tally[]> {
  const counts = await keyspace.send((client) => client.hgetall(`${keyspace.prefix}running`));
  return Object.entries(counts)
    .filter(([lane]) => admits(selection, lane))
    .map(([lane, count]) => rowOf(lane, Number(count)));
}

async function tallyFinished(keyspace: Keyspace, selection: Selection): Promise<Tally[]> {
  const buckets = await bucketsOf(keyspace, selection);
  const keys = buckets.map((bucket) => `${selection.state}:${bucket}`);
  const counts = await inBatches(keys, (batch) => keyspace.run('tally-finished', [...boundsOf(selection), ...batch]));
  return counts.map(([count, firstAt, lastAt], index) => ({ ...rowOf(buckets[index], count), firstAt, lastAt }));
}

/** For conditions that no index answers. */
async function tallyOneByOne(keyspace: Keyspace, selection: Selection): Promise<Tally[]> {
  const [step, now] = await Promise.all([scan(keyspace, selection), keyspace.now()]);
  async function* pages(): AsyncGenerator<StoredJob[]> {
    let after: string | undefined;
    do {
      const { jobs, next } = await step(2 * MAX_BATCH, after);
      yield jobs.map(({ job }) => job);
      after = next;
    } while (after);
  }
  return tallyJobs(pages(), now);
}

export async function tally(keyspace: Keyspace, selection: Selection): Promise<Tally[]> {
  const { state, batches, key, error, from, to } = selection;
  const finished = isFinished(state);
  if ((batches ?? key ?? error ?? (finished ? undefined : (from ?? to))) !== undefined) {
    return tallyOneByOne(keyspace, selection);
  }
  const count = finished ? tallyFinished : state === 'pending' ? tallyPending : tallyRunning;
  return (await count(keyspace, selection)).filter((row) => row.count > 0);
}
