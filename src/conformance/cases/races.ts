import assert from 'node:assert/strict';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Outcome } from '../../adapter/index.js';
import { QueueFullError } from '../../job/errors.js';
import { between, HOUR, PATIENCE_MS, same, sameSet, series } from '../assertions.js';
import { check, type Check } from '../check.js';
import { completed, died } from '../outcomes.js';
import { alike, cancel, newJob, replay, type Rig } from '../rig.js';
import { labels, QUEUES, type Held, type ScriptedWorker, type WorkerOptions } from '../scripted-worker.js';

const workers = async (rig: Rig, options?: WorkerOptions): Promise<ScriptedWorker[]> =>
  Promise.all((await rig.fleet(3)).map((adapter) => rig.worker(options, adapter)));

/** Has a fleet complete `total` jobs, with all the exchanges in flight that it may. `watch` sees the running ones. */
async function drain(fleet: ScriptedWorker[], total: number, watch?: (running: Held[]) => void): Promise<Held[]> {
  const claimed: Held[] = [];
  const running = new Set<Held>();
  const wants = QUEUES.map((queue) => ({ queue, slots: 7, ahead: 0 }));
  let progressAt = Date.now();
  const loop = async (worker: ScriptedWorker): Promise<void> => {
    let outcomes: Outcome[] = [];
    while (claimed.length < total || outcomes.length > 0) {
      assert.ok(Date.now() - progressAt < PATIENCE_MS, `Only ${claimed.length} of ${total} jobs could be claimed`);
      const { jobs, rejected } = await worker.exchange(outcomes, wants);
      same(rejected, []);
      if (jobs.length > 0) progressAt = Date.now();
      claimed.push(...jobs);
      for (const job of jobs) running.add(job);
      watch?.([...running]);
      await sleep(3);
      for (const job of jobs) running.delete(job);
      outcomes = jobs.map((job) => completed(job));
    }
  };
  await Promise.all(fleet.flatMap((worker) => Array.from({ length: worker.adapter.maxExchanges }, () => loop(worker))));
  return claimed;
}

/** Several adapters on one store, all at once. */
export const raceChecks: Check[] = [
  check('each job goes to one worker', [], async (rig) => {
    await rig.insert(series(300).map((id, index) => ({ id, queue: QUEUES[index % 2] })));
    sameSet(labels(await drain(await workers(rig), 300)), series(300));
  }),

  check('a job that is cancelled as it is claimed comes whole or not at all', ['manage', 'recovery'], async (rig) => {
    const payload = JSON.stringify('x'.repeat(5_000));
    const [claimer, other] = await workers(rig);
    for (const id of series(40)) {
      await rig.insert(alike([id, `${id}-spared`], { payload }));
      const [jobs] = await Promise.all([claimer.claim(), other.adapter.update([{ id, type: 'cancel', keep: false }])]);
      jobs.push(...(await claimer.claim()));
      assert.ok(labels(jobs).includes(`${id}-spared`), 'The job that was not cancelled is missing');
      for (const job of jobs) assert.ok(job.payload === payload, `${job.id} came without its payload`);
    }
  }),

  check('a gate is never overfull and strands nothing, while jobs keep coming', ['limits'], async (rig) => {
    const fleet = await workers(rig, { limits: { Mail: { concurrency: 2 } } });
    const jobs = series(120).map((id, at) =>
      newJob({ id, key: `k${at % 3}`, queue: QUEUES[at % 2], priority: at % 5 }),
    );
    const produce = async (): Promise<void> => {
      for (let at = 0; at < jobs.length; at += 2) await fleet[at % 3].adapter.insert(jobs.slice(at, at + 2), {});
    };
    const watch = (running: Held[]): void => {
      for (const { key } of running) between(running.filter((job) => job.key === key).length, 1, 2);
    };
    const [claimed] = await Promise.all([drain(fleet, jobs.length, watch), produce()]);
    sameSet(labels(claimed), series(120));
  }),

  check('a limited queue is never overfull', ['limits'], async (rig) => {
    await rig.adapter.configure('default', { concurrency: 4 });
    await rig.insert(series(80));
    await drain(await workers(rig), 80, (running) => between(running.length, 0, 4));
  }),

  check('a rate is not overspent', ['limits'], async (rig) => {
    const rate = { max: 5, perMs: HOUR };
    await rig.adapter.configure('third', { rate });
    await rig.insert(QUEUES.flatMap((queue) => alike(series(20, queue), { queue, key: 'k' })));
    await rig.insert(alike(series(20), { queue: 'third' }));
    const fleet = await workers(rig, { limits: { Mail: { rate } } });
    const jobs: Held[] = [];
    for (let round = 0; round < 3; round++) {
      const claims = fleet.map((worker, at) =>
        worker.exchange(
          [],
          ['third', QUEUES[at % 2]].map((queue) => ({ queue, slots: 3, ahead: 0 })),
        ),
      );
      jobs.push(...(await Promise.all(claims)).flatMap((reply) => reply.jobs));
    }
    same([jobs.filter(({ key }) => key === 'k').length, jobs.length], [5, 10]);
  }),

  check(
    'one insert wins each id and each unique key, in whatever order they come',
    ['atomic', 'unique'],
    async (rig) => {
      const keys = series(30);
      const inserts = (await rig.fleet(3)).map(async (adapter, at) => {
        const jobs = keys.flatMap((key) => [
          newJob(key),
          newJob({ id: `${key}-${at}`, unique: { key, until: 'finished' } }),
        ]);
        return adapter.insert(at === 1 ? jobs.reverse() : jobs, {});
      });
      const results = (await Promise.all(inserts)).flat();
      const stored = results.filter(({ duplicate }) => !duplicate).map(({ id }) => id);
      same(stored.length, 60);
      sameSet([...new Set(results.map(({ id }) => id))], stored);
      await (await rig.worker()).gets(stored);
    },
  ),

  check('one insert wins each tick', ['recurring'], async (rig) => {
    const fleet = await rig.fleet(3);
    for (let at = 1; at <= 8; at++) {
      const tick = { schedule: 's', previous: at === 1 ? undefined : at - 1, at };
      const inserts = fleet.map((adapter, index) => adapter.insert([newJob(`job${at}-${index}`)], { tick }));
      same((await Promise.all(inserts)).flat().length, 1);
    }
    same((await (await rig.worker()).claim()).length, 8);
  }),

  check('inserts do not pass maxPending together', ['maxPending'], async (rig) => {
    const options = { maxPending: new Map([['default', 5]]) };
    const inserts = (await rig.fleet(3)).flatMap((adapter, at) =>
      series(4, `job${at}-`).map((id) => adapter.insert([newJob(id)], options)),
    );
    const refusals = (await Promise.allSettled(inserts)).filter((result) => result.status === 'rejected');
    for (const { reason } of refusals) assert.ok(reason instanceof QueueFullError, reason);
    same(refusals.length, 7);
  }),

  check('a job is cancelled or completed, never both', ['manage', 'recovery'], async (rig) => {
    await rig.insert(series(60));
    const [worker, admin] = await workers(rig);
    const jobs = await worker.take(60);
    const [{ rejected }, cancelled] = await Promise.all([
      worker.exchange(jobs.map((job) => completed(job))),
      admin.adapter.update(series(60).reverse().map(cancel)),
    ]);
    sameSet(
      rejected.map((index) => jobs[index].id),
      cancelled,
    );
    sameSet(await rig.find({ state: 'cancelled' }), cancelled);
  }),

  check('replays that race revive each job once', ['replay', 'atomic'], async (rig) => {
    await rig.finish(series(40), died);
    const changes = series(40).map((id) => replay(id));
    const replays = (await rig.fleet(3)).map((adapter, at) =>
      adapter.update(at === 1 ? changes.toReversed() : changes),
    );
    sameSet((await Promise.all(replays)).flat(), series(40));
    await (await rig.worker()).gets(series(40));
  }),
];
