import assert from 'node:assert/strict';
import { QueueFullError } from '../../job/errors.js';
import { between, has, HOUR, same, sameSet, series } from '../assertions.js';
import { check, type Check } from '../check.js';
import { completed, died, retried } from '../outcomes.js';
import { alike, cancel } from '../rig.js';
import { labels } from '../scripted-worker.js';

const atMost = (count: number): { maxPending: Map<string, number> } => ({ maxPending: new Map([['default', count]]) });

/** `insert` and its conditions. */
export const insertChecks: Check[] = [
  check('each job is answered in order, with the id that it is claimed under', [], async (rig) => {
    const results = await rig.insert(['c', 'a', 'b']);
    const jobs = await (await rig.worker()).gets(['c', 'a', 'b']);
    same(
      results,
      jobs.map(({ id }) => ({ id, duplicate: false })),
    );
    same(new Set(results.map(({ id }) => id)).size, 3);
  }),

  check('jobs from separate calls are stored like any others', [], async (rig) => {
    same((await rig.insert(['a', 'b'], { coalesced: true })).length, 2);
    await (await rig.worker()).gets(['a', 'b']);
  }),

  check('no jobs give no answers', [], async (rig) => {
    same(await rig.insert([]), []);
  }),

  check('a new job is stored with nothing spent', ['lookup'], async (rig) => {
    const start = await rig.now();
    await rig.insert([{ id: 'a', name: 'Report', queue: 'other', payload: '{"n":1}' }]);
    const job = await rig.job('a');
    has(job, { name: 'Report', queue: 'other', priority: 500, payload: '{"n":1}', state: 'pending' });
    has(job, { attempts: 0, losses: 0, meta: undefined, key: undefined, history: undefined, steps: undefined });
    has(job, { finishedAt: undefined, batch: undefined, unique: undefined, result: undefined, progress: undefined });
    has(job, { lastError: undefined, group: undefined, worker: undefined });
    const end = await rig.now();
    for (const time of [job!.enqueuedAt, job!.runAt, job!.firstDueAt]) between(time, start, end);
  }),

  check('a job may start out with what a first run left behind', ['history'], async (rig) => {
    const begun = { attempts: 1, history: '{"errors":[1]}', steps: rig.can('steps') ? '["a",1],' : undefined };
    await rig.insert([{ id: 'a', begun }]);
    has((await (await rig.worker()).gets(['a']))[0], { ...begun, losses: 0 });
  }),

  check('runAt beats the delay, and a past one means now', ['lookup', 'delay'], async (rig) => {
    const start = await rig.now();
    await rig.insert([
      { id: 'delayed', delayMs: HOUR },
      { id: 'timed', delayMs: HOUR, runAt: start + 2 * HOUR },
      { id: 'past', delayMs: HOUR, runAt: 1_000 },
    ]);
    const elapsed = (await rig.now()) - start;
    for (const [label, due] of Object.entries({ delayed: start + HOUR, timed: start + 2 * HOUR, past: start })) {
      const job = await rig.job(label);
      between(job?.runAt, due, due + elapsed + (rig.can('atomic') ? 0 : 1_000));
      between(job?.firstDueAt, due, job!.runAt);
    }
  }),

  check('a runAt in the far future is kept', ['atomic', 'lookup', 'delay'], async (rig) => {
    const runAt = Date.UTC(2999, 0, 1, 0, 0, 0, 1);
    await rig.insert([{ id: 'a', runAt, priority: 1_000_000 }]);
    has(await rig.job('a'), { runAt, firstDueAt: runAt, priority: 1_000_000 });
    await (await rig.worker()).gets([]);
  }),

  check('a duplicate leaves the other jobs of its call in their place', ['atomic'], async (rig) => {
    await rig.insert(['b']);
    const results = await rig.insert(['a', 'b', 'c']);
    await rig.insert(['d']);
    same(
      results.map(({ duplicate }) => duplicate),
      [false, true, false],
    );
    same(labels(await (await rig.worker()).claim()), ['b', 'a', 'c', 'd']);
  }),

  check('among many jobs that are alike, only the repeats are duplicates', ['atomic', 'lookup'], async (rig) => {
    await rig.insert(['j7', 'j60']);
    const ids = Array.from({ length: 80 }, (_, index) => `j${index === 12 ? 11 : index}`);
    const results = await rig.insert(ids.map((id, index) => ({ id, payload: String(index) })));
    same(
      results,
      ids.map((id, index) => ({ id, duplicate: [7, 12, 60].includes(index) })),
    );
    has(await rig.job('j11'), { payload: '11' });
    same((await (await rig.worker()).claim()).length, 79);
  }),

  check('an id that is there already, or earlier in the call, changes nothing', ['atomic'], async (rig) => {
    await rig.insert(['a']);
    const again = { queue: 'other', payload: '{"label":"again"}' };
    same(await rig.insert([{ id: 'a', ...again }, 'b', { id: 'b', ...again }]), [
      { id: 'a', duplicate: true },
      { id: 'b', duplicate: false },
      { id: 'b', duplicate: true },
    ]);
    const worker = await rig.worker();
    await worker.gets(['a', 'b']);
    await worker.gets([], 'other');
  }),

  check('an id is taken in every state, until its job is deleted', ['atomic', 'manage'], async (rig) => {
    const ids = ['completed', 'dead', 'cancelled', 'running', 'deleted'];
    await rig.insert(ids);
    const worker = await rig.worker();
    const jobs = await worker.gets(ids);
    await worker.settle(completed(jobs[0]), died(jobs[1]), completed(jobs[4], { keep: false }));
    await rig.update(cancel('cancelled'));
    same(
      (await rig.insert(ids)).map(({ duplicate }) => duplicate),
      [true, true, true, true, false],
    );
    await worker.gets(['deleted']);
  }),

  check('one call takes several thousand jobs, and keeps their order', [], async (rig) => {
    const ids = series(2_100);
    same((await rig.insert(ids)).length, ids.length);
    same(labels(await (await rig.worker()).take(ids.length)), ids);
  }),

  check('an insert that would pass maxPending stores nothing, in any queue', ['maxPending'], async (rig) => {
    await rig.insert(['a', 'b'], atMost(3));
    const refused = rig.insert([{ id: 'elsewhere', queue: 'other' }, 'c', 'd'], atMost(3));
    await assert.rejects(refused, QueueFullError);
    await assert.rejects(refused, { queue: 'default', maxPending: 3 });
    await rig.insert(['e', ...alike(series(4), { queue: 'other' })], atMost(3));
    const worker = await rig.worker();
    await worker.gets(['a', 'b', 'e']);
    await worker.gets(series(4), 'other');
  }),

  check('a large insert that passes maxPending at its end stores nothing', ['maxPending', 'atomic'], async (rig) => {
    await assert.rejects(rig.insert(series(2_500), atMost(2_499)), QueueFullError);
    await (await rig.worker()).gets([]);
  }),

  check('maxPending counts jobs that wait for any reason, and no others', ['maxPending', 'limits'], async (rig) => {
    await rig.finish(['finished'], completed);
    await rig.finish(['retrying'], (job) => retried(job, { delayMs: HOUR }));
    await rig.insert([...alike(['running', 'gated'], { key: 'k' }), { id: 'scheduled', delayMs: HOUR }]);
    await (await rig.worker({ limits: { Mail: { concurrency: 1 } } })).gets(['running']);
    await assert.rejects(rig.insert(['a'], atMost(3)), QueueFullError);
    await rig.insert(['a'], atMost(4));
  }),

  check('a duplicate is answered even when its queue is full', ['maxPending', 'atomic', 'unique'], async (rig) => {
    const unique = { key: 'k', until: 'finished' } as const;
    await rig.insert([{ id: 'a', unique }], atMost(1));
    const duplicate = { id: 'a', duplicate: true };
    same(await rig.insert(['a', { id: 'b', unique }], atMost(1)), [duplicate, duplicate]);
  }),

  check('a tick moves only from the tick that is stored', ['recurring'], async (rig) => {
    const [first, second] = [Date.UTC(2030, 0), Date.UTC(2030, 1)];
    const tick = (id: string, at: number, previous?: number, schedule = 'nightly'): Promise<unknown[]> =>
      rig.insert([id], { tick: { schedule, previous, at } });
    same(await tick('early', second, first), []);
    same(await tick('a', first), [{ id: 'a', duplicate: false }]);
    same(await tick('twice', first), []);
    same(await tick('stale', second, first - 1), []);
    await tick('b', second, first);
    await tick('c', first, undefined, 'hourly');
    const worker = await rig.worker();
    await worker.gets(['a', 'b', 'c']);
    same((await worker.beat()).ticks, { nightly: second, hourly: first });
    same((await rig.adapter.inspect()).ticks, { nightly: second, hourly: first });
  }),

  check('a tick moves with no jobs, and with a duplicate', ['recurring', 'atomic'], async (rig) => {
    await rig.insert(['a']);
    same(await rig.insert([], { tick: { schedule: 's', at: 1_000 } }), []);
    same(await rig.insert(['a'], { tick: { schedule: 's', previous: 1_000, at: 2_000 } }), [
      { id: 'a', duplicate: true },
    ]);
    same((await rig.adapter.inspect()).ticks, { s: 2_000 });
  }),

  check(
    'an insert that is refused moves no tick and takes no key',
    ['recurring', 'maxPending', 'unique'],
    async (rig) => {
      await rig.insert(['a']);
      const unique = { key: 'k', until: 'finished' } as const;
      const options = { ...atMost(1), tick: { schedule: 's', at: 1_000 } };
      await assert.rejects(rig.insert([{ id: 'b', unique }], options), QueueFullError);
      same((await rig.adapter.inspect()).ticks, {});
      same(await rig.insert([{ id: 'c', unique }]), [{ id: 'c', duplicate: false }]);
    },
  ),

  check('something that is not a transaction is refused', ['transaction'], async (rig) => {
    for (const transaction of [{}, 'BEGIN', 7]) await assert.rejects(rig.insert(['a'], { transaction }));
    await (await rig.worker()).gets([]);
  }),

  check('get answers for the ids that exist, up to a thousand', ['lookup'], async (rig) => {
    const ids = (await rig.insert(series(999))).map(({ id }) => id);
    sameSet(labels(await rig.adapter.get([...ids, 'missing'])), series(999));
    same(await rig.adapter.get([]), []);
  }),
];
