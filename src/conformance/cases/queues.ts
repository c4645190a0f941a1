import type { Inspection } from '../../adapter/index.js';
import { HOUR, same, series } from '../assertions.js';
import { check, type Check } from '../check.js';
import { completed, retried } from '../outcomes.js';
import { alike, cancel, type Rig } from '../rig.js';
import { assertRate } from './rate.js';

const settings = async (rig: Rig): Promise<Inspection['queues']> => (await rig.adapter.inspect()).queues;

/** The gate of a queue. */
export const queueChecks: Check[] = [
  check('a paused queue takes jobs and outcomes, and gives none until it resumes', ['pause'], async (rig) => {
    await rig.insert(['a']);
    const worker = await rig.worker();
    const [job] = await worker.take(1);
    await (await rig.fleet(2))[1].configure('default', { paused: true });
    await rig.insert(['b', { id: 'c', queue: 'other' }]);
    await worker.settle(retried(job));
    await worker.gets([]);
    await worker.gets(['c'], 'other');
    same(await settings(rig), [{ queue: 'default', paused: true }]);
    await rig.adapter.configure('default', { paused: false });
    await worker.gets(['a', 'b']);
    same(await settings(rig), []);
  }),

  check('a missing setting stays, and null lifts it', ['pause', 'limits'], async (rig) => {
    const rate = { max: 5, perMs: 1_000 };
    await rig.adapter.configure('q', { concurrency: 2 });
    same(await settings(rig), [{ queue: 'q', paused: false, concurrency: 2 }]);
    await rig.adapter.configure('q', { paused: true, rate });
    await rig.adapter.configure('q', {});
    same(await settings(rig), [{ queue: 'q', paused: true, concurrency: 2, rate }]);
    await rig.adapter.configure('q', { concurrency: null, paused: null });
    same(await settings(rig), [{ queue: 'q', paused: false, rate }]);
    await rig.adapter.configure('q', { rate: null });
    same(await settings(rig), []);
  }),

  check(
    'a concurrency limit counts every running job, also those from before it',
    ['limits', 'manage'],
    async (rig) => {
      await rig.insert(series(8));
      const [worker, other] = [await rig.worker(), await rig.worker()];
      const [a, b] = await worker.take(2);
      await rig.adapter.configure('default', { concurrency: 3 });
      await other.gets(['job2']);
      await worker.settle(completed(a), retried(b, { delayMs: HOUR }));
      await rig.update(cancel('job2'));
      await other.gets(['job3', 'job4', 'job5']);
      await rig.adapter.configure('default', { concurrency: null });
      await worker.gets(['job6', 'job7']);
    },
  ),

  check('a limited queue gives nothing ahead', ['limits'], async (rig) => {
    await rig.adapter.configure('default', { concurrency: 50 });
    await rig.adapter.configure('other', { rate: { max: 50, perMs: HOUR } });
    await rig.insert([...series(5), ...alike(series(5, 'other'), { queue: 'other' })]);
    const wants = ['default', 'other'].map((queue) => ({ queue, slots: 2, ahead: 10 }));
    same((await (await rig.worker()).exchange([], wants)).jobs.length, 4);
  }),

  check('a rate limit holds in every window', ['limits'], async (rig) => {
    await rig.adapter.configure('default', { rate: { max: 2, perMs: 120 } });
    await rig.insert(series(7));
    assertRate(await (await rig.worker()).take(7), 2, 120);
  }),

  check('a spent rate says when it opens, and outlasts a pause', ['limits', 'pause'], async (rig) => {
    await rig.adapter.configure('default', { rate: { max: 2, perMs: HOUR } });
    await rig.insert(series(3));
    const worker = await rig.worker();
    await worker.gets(series(2));
    for (const paused of [true, false]) await rig.adapter.configure('default', { paused });
    await worker.gets([]);
    await worker.isToldToWait(HOUR);
  }),

  check('a job that one gate stops spends nothing of the other', ['limits'], async (rig) => {
    await rig.adapter.configure('default', { concurrency: 1, rate: { max: 3, perMs: HOUR } });
    await rig.insert([...alike(series(4), { key: 'k' }), 'plain', 'last']);
    const worker = await rig.worker({ limits: { Mail: { rate: { max: 2, perMs: HOUR } } } });
    for (const label of ['job0', 'job1', 'plain']) await worker.settle(completed((await worker.gets([label]))[0]));
    await worker.gets([]);
  }),
];
