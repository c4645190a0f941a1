import type { Inspection, Outcome } from '../../adapter/index.js';
import { between, eventually, has, HOUR, same, series } from '../assertions.js';
import { check, needing, type Check } from '../check.js';
import { completed, died, released, retried } from '../outcomes.js';
import { alike, cancel, type Rig } from '../rig.js';
import type { Held, ScriptedWorker } from '../scripted-worker.js';

/** A worker with a breaker, and ten jobs behind it. */
async function guarded(rig: Rig, failures: number, cooldownsMs: number[]): Promise<ScriptedWorker> {
  await rig.insert(alike(series(10), { key: 'k' }));
  return rig.worker({ limits: { Mail: { breaker: { failures, cooldownsMs } } } });
}

const failed = (job: Held): Outcome => retried(job, { delayMs: HOUR });
const breakers = async (rig: Rig): Promise<Inspection['breakers']> => (await rig.adapter.inspect()).breakers;

/** Fails a job, and asserts that this shuts the gate for `cooldownMs`. Returns when it opens. */
async function trips(rig: Rig, worker: ScriptedWorker, job: Held, cooldownMs: number): Promise<number> {
  const start = await rig.now();
  await worker.settle(failed(job));
  const { now, breakers } = await rig.adapter.inspect();
  between(breakers[0]?.shutUntil, start + cooldownMs, now + cooldownMs);
  return breakers[0].shutUntil;
}

/** Gates with a circuit breaker. */
export const breakerChecks: Check[] = needing(
  ['limits', 'manage', 'lookup'],
  [
    check('failures in a row shut the gate of their key, and its jobs spend nothing', [], async (rig) => {
      const worker = await guarded(rig, 3, [HOUR]);
      const [a, b] = await worker.take(2);
      await worker.settle(failed(a), died(b));
      same(await breakers(rig), []);
      await trips(rig, worker, (await worker.take(1))[0], HOUR);
      has((await breakers(rig))[0], { name: 'Mail', key: 'k', failures: 3 });
      await worker.beat();
      await rig.insert([{ id: 'free', key: 'another' }]);
      await worker.gets(['free']);
      has(await rig.job('job3'), { state: 'pending', attempts: 0 });
      await worker.isToldToWait(HOUR);
    }),

    check('a success clears the count, in the order of the outcomes', [], async (rig) => {
      const worker = await guarded(rig, 2, [HOUR]);
      const [a, b, c] = await worker.take(3);
      await worker.settle(failed(a), completed(b), failed(c));
      same(await breakers(rig), []);
      await trips(rig, worker, (await worker.take(1))[0], HOUR);
    }),

    check('what is not a failure of the service neither counts nor clears', [], async (rig) => {
      const worker = await guarded(rig, 2, [HOUR]);
      const [a, b, c, d] = await worker.take(4);
      await worker.settle(
        failed(a),
        died(b, { tripsBreaker: false }),
        retried(c, { tripsBreaker: false }),
        released(d),
      );
      same((await worker.exchange([failed(a)])).rejected, [0]);
      same(await breakers(rig), []);
      await trips(rig, worker, (await worker.take(1))[0], HOUR);
    }),

    check('during the cooldown a failure changes nothing, and a success opens the gate', [], async (rig) => {
      const worker = await guarded(rig, 1, [HOUR, 2 * HOUR]);
      const [a, b, c] = await worker.take(3);
      await trips(rig, worker, a, HOUR);
      const tripped = await breakers(rig);
      await worker.gets([]);
      await worker.settle(failed(b));
      same(await breakers(rig), tripped);
      await worker.settle(completed(c));
      same(await breakers(rig), []);
      await worker.gets(series(10).slice(3));
    }),

    check('each failed probe takes the next cooldown, the last repeats, and a success ends it', [], async (rig) => {
      const worker = await guarded(rig, 1, [60, 180]);
      let [job] = await worker.take(1);
      for (const [index, cooldownMs] of [60, 180, 180].entries()) {
        const opensAt = await trips(rig, worker, job, cooldownMs);
        [job] = await worker.gets([`job${index + 1}`]);
        between(job.at, opensAt, Infinity);
      }
      await worker.settle(completed(job));
      same(await breakers(rig), []);
      await trips(rig, worker, (await worker.gets(series(10).slice(4)))[0], 60);
    }),

    check('no probe starts while a job of the gate is running', [], async (rig) => {
      const worker = await guarded(rig, 1, [40]);
      const [a, b] = await worker.take(2);
      const opensAt = await trips(rig, worker, a, 40);
      await eventually(async () => between(await rig.now(), opensAt + 1, Infinity));
      await worker.gets([]);
      await worker.settle(died(b, { tripsBreaker: false }));
      await worker.gets(['job2']);
    }),

    check('there is one probe across queues, and another if it ends with no verdict', [], async (rig) => {
      const worker = await guarded(rig, 1, [40]);
      await rig.insert(alike(['far0', 'far1'], { key: 'k', queue: 'other' }));
      await trips(rig, worker, (await worker.take(1))[0], 40);
      await worker.gets(['job1']);
      await worker.gets([], 'other');
      await rig.update(cancel('job1'));
      const [probe] = await worker.gets(['far0'], 'other');
      await worker.gets([]);
      await worker.settle(completed(probe));
      await worker.gets(series(10).slice(2));
      await worker.gets(['far1'], 'other');
    }),
  ],
);
