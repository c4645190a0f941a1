import { between, eventually, HOUR, same, series } from '../assertions.js';
import { check, needing, type Check } from '../check.js';
import { completed, retried } from '../outcomes.js';
import { alike, cancel } from '../rig.js';
import { labels, type Held } from '../scripted-worker.js';

/** Asserts that no window of `perMs` holds more than `max` of these claims. */
export function assertRate(jobs: readonly Held[], max: number, perMs: number): void {
  const times = jobs.map(({ at }) => at).sort((a, b) => a - b);
  times.slice(max).forEach((time, index) => between(time - times[index], perMs, Infinity));
}

/** Gates with a rate limit. */
export const rateChecks: Check[] = needing(
  ['limits', 'manage', 'lookup'],
  [
    check('claims count against the rate of their key, however they end', [], async (rig) => {
      await rig.insert([...alike(series(5), { key: 'k' }), { id: 'far', key: 'k', queue: 'other' }]);
      const limits = { Mail: { rate: { max: 3, perMs: HOUR } } };
      const [worker, other] = [await rig.worker({ limits }), await rig.worker({ limits })];
      const [a, b] = await worker.gets(series(3));
      await worker.settle(completed(a), retried(b));
      await rig.update(cancel('job2'));
      await worker.beat();
      await rig.insert([{ id: 'free', key: 'another' }]);
      await other.gets(['free']);
      await other.gets([], 'other');
    }),

    check('a window outlives the jobs that filled it', [], async (rig) => {
      const worker = await rig.worker({ limits: { Mail: { rate: { max: 1, perMs: HOUR } } } });
      await rig.insert([{ id: 'a', key: 'k' }]);
      await worker.settle(completed((await worker.take(1))[0], { keep: false }));
      await worker.beat();
      await rig.insert([{ id: 'b', key: 'k' }]);
      await worker.gets([]);
    }),

    check('no window holds more than max, and every job gets its turn', [], async (rig) => {
      const worker = await rig.worker({ limits: { Mail: { rate: { max: 3, perMs: 150 } } } });
      await rig.insert(alike(series(11), { key: 'k' }));
      const first = await worker.take(1);
      await eventually(async () => between(await rig.now(), first[0].at + 90, Infinity));
      const jobs = [...first, ...(await worker.take(10))];
      same(labels(jobs), series(11));
      assertRate(jobs, 3, 150);
    }),

    check('a shut gate says when it opens, and leaves its jobs due', [], async (rig) => {
      const worker = await rig.worker({ limits: { Mail: { rate: { max: 1, perMs: HOUR } } } });
      await rig.insert(alike(['a', 'b', 'c'], { key: 'k' }));
      const before = await rig.job('b');
      await worker.gets(['a']);
      await worker.isToldToWait(HOUR);
      same(await rig.job('b'), before);
      same((await rig.adapter.tally({ state: 'pending' }))[0].due, 2);
      same(await rig.update({ id: 'b', type: 'runNow' }), []);
    }),

    check('a gate reopens in every queue, though the job that waited first is gone', [], async (rig) => {
      const worker = await rig.worker({ limits: { Mail: { rate: { max: 1, perMs: 400 } } } });
      await rig.insert([...alike(['a', 'b', 'c'], { key: 'k' }), { id: 'd', key: 'k', queue: 'other' }]);
      const jobs = [...(await worker.claim()), ...(await worker.claim(1, 'other'))];
      await rig.update(cancel('b'));
      for (const [label, queue] of Object.entries({ c: 'default', d: 'other' })) {
        if (!labels(jobs).includes(label)) jobs.push(...(await worker.take(1, queue)));
      }
      assertRate(jobs, 1, 400);
    }),

    check('a rate and a concurrency limit both hold', [], async (rig) => {
      const worker = await rig.worker({ limits: { Mail: { concurrency: 2, rate: { max: 3, perMs: HOUR } } } });
      await rig.insert(alike(series(6), { key: 'k' }));
      await worker.settle(...(await worker.gets(series(2))).map((job) => completed(job)));
      await worker.gets(['job2']);
    }),
  ],
);
