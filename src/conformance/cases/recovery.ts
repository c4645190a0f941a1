import { setTimeout as sleep } from 'node:timers/promises';
import { SILENT_MS, SUSPECT_LOSSES } from '../../adapter/index.js';
import { between, eventually, has, same, series } from '../assertions.js';
import { check, needing, type Check } from '../check.js';
import { checkpoint, completed, died, released, retried } from '../outcomes.js';
import { alike, replay, type Rig } from '../rig.js';
import { labels, type ScriptedWorker, type WorkerOptions } from '../scripted-worker.js';

/** A worker with an adapter of its own. Closing that takes its presence away, as the end of its process would. */
const mortal = async (rig: Rig, options?: WorkerOptions): Promise<ScriptedWorker> =>
  rig.worker(options, await rig.open());

const isListed = async (rig: Rig, { info }: ScriptedWorker): Promise<boolean> =>
  (await rig.adapter.inspect()).workers.some(({ id }) => id === info.id);

/** Ends a worker and has `judge` beat until it is forgotten, which must not be before its silence is long enough. */
async function lose(rig: Rig, worker: ScriptedWorker, judge: ScriptedWorker): Promise<void> {
  const lastBeat = (await worker.beat()).now;
  await worker.adapter.close();
  await eventually(async () => {
    await sleep(200);
    await judge.beat({ judge: true });
    same(await isListed(rig, worker), false);
  });
  between(await rig.now(), lastBeat + SILENT_MS, Infinity);
}

/** Workers that die. `GONE_MS` is too long to wait for here. */
export const recoveryChecks: Check[] = needing(
  ['recovery', 'shared'],
  [
    check('a suspect gains a further loss only if it had begun under that claim', [], async (rig) => {
      const ids = ['begun', 'waiting', 'begun-earlier'];
      await rig.insert(ids);
      const judge = await rig.worker();
      for (let losses = 0; losses <= SUSPECT_LOSSES; losses++) {
        const worker = await mortal(rig);
        const jobs = await worker.gets(ids);
        for (const job of jobs) has(job, { losses, attempts: 0 });
        if (losses === SUSPECT_LOSSES) {
          await worker.settle(checkpoint(jobs[0], { begun: true }), checkpoint(jobs[2], { begun: true }));
          await worker.settle(checkpoint(jobs[0], { progress: '1' }), released(jobs[2]));
          await worker.take(1);
        }
        await lose(rig, worker, judge);
      }
      same(
        (await judge.gets(ids)).map(({ losses }) => losses),
        [SUSPECT_LOSSES + 1, SUSPECT_LOSSES, SUSPECT_LOSSES],
      );
    }),

    check(
      "a dead worker's jobs return to their places, gates and keys intact, and it is fenced out",
      [],
      async (rig) => {
        const limits = { Mail: { concurrency: 1 } };
        const unique = { key: 'u', until: 'finished' } as const;
        await rig.adapter.configure('default', { concurrency: 3 });
        await rig.insert([{ id: 'a', unique }, ...alike(series(2), { key: 'k' }), 'b', 'c']);
        await rig.insert([{ id: 'far', key: 'k', queue: 'other' }]);
        const [worker, judge] = [await mortal(rig, { limits }), await rig.worker({ limits })];
        const [lost] = await worker.gets(['a', 'job0', 'b']);
        await worker.settle(checkpoint(lost, { steps: '1,' }));
        await judge.gets([]);
        await judge.gets([], 'other');
        await lose(rig, worker, judge);

        has(await rig.job('a'), { state: 'pending', losses: 1, attempts: 0, worker: undefined, steps: '1,' });
        same(await rig.insert([{ id: 'twin', unique }]), [{ id: 'a', duplicate: true }]);
        await worker.adapter.open(rig.context());
        await worker.gets([]);
        await judge.settle(completed((await judge.gets(['far'], 'other'))[0]));
        const again = await judge.claim();
        same(labels(again), ['a', 'job0', 'b']);
        same((await worker.exchange([retried(lost)])).rejected, [0]);
        same((await worker.beat()).held, []);
        await judge.settle(...again.map((job) => completed(job)));
        await worker.gets(['job1', 'c']);
      },
    ),

    check('a replay clears the losses', ['replay'], async (rig) => {
      await rig.insert(['a']);
      const [worker, judge] = [await mortal(rig), await rig.worker()];
      await worker.take(1);
      await lose(rig, worker, judge);
      const [job] = await judge.take(1);
      has(job, { losses: 1 });
      await judge.settle(died(job));
      await rig.update(replay('a'));
      has((await judge.take(1))[0], { losses: 0 });
    }),

    check('silence is not death while presence lasts, nor is anyone judged unasked', [], async (rig) => {
      await rig.insert(['blocked', 'gone']);
      const [blocked, gone, judge] = [await mortal(rig), await mortal(rig), await rig.worker()];
      const [job] = await blocked.take(1);
      await gone.take(1);
      await gone.adapter.close();
      await sleep(SILENT_MS + 300);
      await judge.beat();
      await judge.gets([]);
      await eventually(async () => {
        await judge.beat({ judge: true });
        same(await isListed(rig, gone), false);
      });
      await judge.gets(['gone']);
      await blocked.settle(completed(job));
    }),

    check('judges that race recover each of many jobs once', [], async (rig) => {
      await rig.insert(series(1_500));
      const worker = await mortal(rig);
      await worker.take(1_500);
      await worker.adapter.close();
      const judges = await Promise.all((await rig.fleet(3)).map((adapter) => rig.worker({}, adapter)));
      await sleep(SILENT_MS);
      await eventually(async () => {
        await Promise.all(judges.map((judge) => judge.beat({ judge: true })));
        same(await rig.count('pending'), 1_500);
      });
      const jobs = await judges[0].take(1_500);
      same(labels(jobs), series(1_500));
      same([...new Set(jobs.map(({ losses }) => losses))], [1]);
    }),
  ],
);
