import assert from 'node:assert/strict';
import { MAX_AHEAD_BYTES, MAX_CLAIM_BYTES } from '../../adapter/index.js';
import { between, eventually, has, HOUR, same, sameSet, series } from '../assertions.js';
import { check, type Check } from '../check.js';
import { completed, died, retried } from '../outcomes.js';
import { alike, replay } from '../rig.js';
import { labels, ScriptedWorker, type Held } from '../scripted-worker.js';

/** The claiming half of `exchange`. Exact counts for one exchange are asked only of stores with `recovery`. */
export const claimChecks: Check[] = [
  check('a claimed job is as it was inserted, and nobody else gets it', [], async (rig) => {
    const start = await rig.now();
    await rig.insert([{ id: 'a', name: 'Report' }]);
    const [job] = await (await rig.worker()).gets(['a']);
    has(job, { name: 'Report', queue: 'default', priority: 500, payload: '{"label":"a"}', attempts: 0, losses: 0 });
    has(job, { meta: undefined, key: undefined, history: undefined, steps: undefined });
    for (const time of [job.enqueuedAt, job.firstDueAt]) between(time, start - 1_000, job.at + 1_000);
    await (await rig.worker({}, (await rig.fleet(2))[1])).gets([]);
  }),

  check('a claimed job is running, under its worker', ['lookup', 'recovery'], async (rig) => {
    await rig.insert(['a']);
    const worker = await rig.worker();
    await worker.take(1);
    has(await rig.job('a'), { state: 'running', worker: worker.info.id, attempts: 0, finishedAt: undefined });
  }),

  check('jobs of one priority come in the order of their inserts, whatever their ids and names', [], async (rig) => {
    await rig.insert(['z', { id: 'b', name: 'Report' }, 'y']);
    await rig.insert([{ id: 'x', name: 'Report' }, 'a']);
    const worker = await rig.worker();
    same(labels([...(await worker.take(2)), ...(await worker.take(3))]), ['z', 'b', 'y', 'x', 'a']);
  }),

  check('a lower priority runs first, from 0 to 1,000,000', ['priority'], async (rig) => {
    const priorities = [1_000_000, 500, 0, 999_999, 10, 1, 9];
    await rig.insert(
      priorities.map((priority, at) => ({ id: `p${priority}`, priority, name: at % 2 ? 'Mail' : 'Report' })),
    );
    const worker = await rig.worker();
    same(
      [...(await worker.take(3)), ...(await worker.take(4))].map(({ priority }) => priority),
      priorities.toSorted((a, b) => a - b),
    );
  }),

  check('jobs that have become due run by priority, then by when', ['priority', 'delay', 'recovery'], async (rig) => {
    await rig.insert([
      { id: 'fourth', delayMs: 120 },
      { id: 'third', delayMs: 60 },
      { id: 'first', delayMs: 150, priority: 1 },
      { id: 'second' },
      { id: 'last', priority: 501 },
    ]);
    const due = (await rig.now()) + 150;
    await eventually(async () => assert.ok((await rig.now()) > due));
    await rig.insert(['fifth']);
    same(labels(await (await rig.worker()).claim()), ['first', 'second', 'third', 'fourth', 'fifth', 'last']);
  }),

  check('a delayed job is not claimed early, and holds up no other', ['delay'], async (rig) => {
    const start = await rig.now();
    await rig.insert([
      { id: 'later', delayMs: HOUR, priority: 0 },
      { id: 'delayed', delayMs: 300 },
      { id: 'timed', runAt: start + 300 },
      { id: 'past', runAt: 1_000, delayMs: HOUR },
    ]);
    const [delayed, timed] = await (await rig.worker()).gets(['delayed', 'timed', 'past']);
    for (const job of [delayed, timed]) between(job.at, start + 300, Infinity);
  }),

  check('an unfilled want says how long to wait at most', ['delay', 'recovery'], async (rig) => {
    await rig.insert([
      { id: 'a', delayMs: 2 * HOUR, priority: 0 },
      { id: 'b', delayMs: HOUR },
    ]);
    const worker = await rig.worker();
    await worker.isToldToWait(HOUR);
    await rig.insert(['c']);
    await worker.settle(retried((await worker.take(1))[0], { delayMs: HOUR / 2 }));
    await worker.isToldToWait(HOUR / 2);
  }),

  check('each queue gives only its own jobs', [], async (rig) => {
    await rig.insert(['a', { id: 'b', queue: 'other' }, { id: 'c', queue: 'third' }]);
    const worker = await rig.worker();
    await worker.gets(['b'], 'other');
    await worker.gets(['c'], 'third');
    await worker.gets(['a']);
  }),

  check('one exchange fills the wants of several queues', ['recovery'], async (rig) => {
    await rig.insert([...series(4, 'a'), ...alike(series(4, 'b'), { queue: 'other' })]);
    const wants = [
      { queue: 'default', slots: 1, ahead: 2 },
      { queue: 'empty', slots: 5, ahead: 0 },
      { queue: 'other', slots: 0, ahead: 2 },
    ];
    const { jobs } = await (await rig.worker()).exchange([], wants);
    same(labels(jobs.filter(({ queue }) => queue === 'default')), ['a0', 'a1', 'a2']);
    same(labels(jobs.filter(({ queue }) => queue === 'other')), ['b0', 'b1']);
  }),

  check('an exchange that wants nothing claims nothing', [], async (rig) => {
    await rig.insert(['a']);
    const worker = await rig.worker();
    same((await worker.exchange([])).jobs, []);
    same((await worker.exchange([], [{ queue: 'default', slots: 0, ahead: 0 }])).jobs, []);
    await worker.gets(['a']);
  }),

  check('a worker never gets a job whose name it does not know', [], async (rig) => {
    await rig.insert([{ id: 'unknown', name: 'Report' }, 'known']);
    await (await rig.worker({ names: ['Mail'] })).gets(['known']);
  }),

  check('a backlog of unknown jobs is passed over and left as it was', ['recovery'], async (rig) => {
    await rig.insert([...alike(series(1_200), { name: 'Report', priority: 0 }), 'known']);
    await (await rig.worker({ names: ['Mail'] })).gets(['known']);
    await (await rig.worker({ names: [] })).gets([]);
    same(labels(await (await rig.worker()).claim(3)), series(3));
  }),

  check('a worker claims nothing until a heartbeat has registered it', ['recovery'], async (rig) => {
    await rig.insert(['a']);
    const worker = new ScriptedWorker(rig.adapter);
    await worker.gets([]);
    await worker.beat();
    await worker.gets(['a']);
  }),

  check('claiming ahead stops at the first job with a key', ['limits'], async (rig) => {
    await rig.insert([{ id: 'a', key: 'k' }, 'b', 'c', { id: 'd', key: '' }, 'e']);
    const worker = await rig.worker();
    same(labels((await worker.exchange([], [{ queue: 'default', slots: 1, ahead: 10 }])).jobs), ['a', 'b', 'c']);
    same(labels(await worker.claim()), ['d', 'e']);
  }),

  check('large payloads bound what is claimed ahead, and not the slots', ['recovery'], async (rig) => {
    const payload = JSON.stringify('x'.repeat(MAX_AHEAD_BYTES * 0.3));
    await rig.insert(alike(series(11), { payload }));
    const worker = await rig.worker();
    between((await worker.exchange([], [{ queue: 'default', slots: 1, ahead: 10 }])).jobs.length, 3, 5);
    same((await worker.claim(6)).length, 6);
  }),

  check('a reply that is cut short by its size says that more are ready', ['recovery'], async (rig) => {
    const payload = JSON.stringify('x'.repeat(MAX_CLAIM_BYTES / 5));
    await rig.insert([...alike(series(12), { payload }), { id: 'last', queue: 'other', payload }]);
    const worker = await rig.worker();
    const wants = ['default', 'other'].map((queue) => ({ queue, slots: 20, ahead: 0 }));
    const jobs: Held[] = [];
    for (let more = true; more;) {
      const reply = await worker.exchange([], wants);
      jobs.push(...reply.jobs);
      more = reply.nextDueMs === 0;
    }
    sameSet(labels(jobs), [...series(12), 'last']);
    assert.ok(jobs.every((job) => job.payload === payload));
  }),

  check('short and long payloads arrive in order, each with its own job', ['recovery', 'limits'], async (rig) => {
    const specs = [1, 1_021, 1_022, 1_023, 1_023, 5, 90_000, 340, 342, 2].map((length, index) => ({
      id: `j${index}`,
      payload: JSON.stringify('x€'[index % 2].repeat(length)),
      key: index % 3 === 0 ? `k${index}` : undefined,
    }));
    await rig.insert(specs);
    same(
      (await (await rig.worker()).claim()).map(({ id, payload, key }) => ({ id, payload, key })),
      specs,
    );
  }),

  check('a replay may give a payload of any other size', ['recovery', 'replay'], async (rig) => {
    const long = JSON.stringify('x'.repeat(5_000));
    await rig.finish(['grows', { id: 'shrinks', payload: long }], died);
    await rig.update(replay('grows', { payload: long }), replay('shrinks', { payload: '1' }));
    const jobs = await (await rig.worker()).gets(['grows', 'shrinks']);
    same([jobs[0].payload, jobs[1].payload], [long, '1']);
  }),

  check('one exchange settles a thousand jobs and claims a thousand', ['recovery'], async (rig) => {
    await rig.insert(series(2_001));
    const worker = await rig.worker();
    const outcomes = (await worker.take(1_000)).map((job, index) => completed(job, { keep: index % 2 === 0 }));
    const reply = await worker.exchange(outcomes, [{ queue: 'default', slots: 10, ahead: 990 }]);
    same(reply.rejected, []);
    same(labels(reply.jobs), series(2_000).slice(1_000));
  }),
];
