import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from '@jest/globals';
import type { INestApplicationContext } from '@nestjs/common';
import { Backoff, DiscardOn, JobAdapter, JobLimit, type JobContext } from 'nestjs-retriable';
import { boot } from '../support/app.js';
import { jobOf } from '../support/job-of.js';
import { describeStores, FULL_STORES } from '../support/stores.js';
import { latch, until } from '../support/wait.js';

const range = (length: number) => Array.from({ length }, (_, i) => i);

function meter() {
  const running = new Map<unknown, number>();
  const peaks = new Map<unknown, number>();
  async function run(key: unknown) {
    running.set(key, (running.get(key) ?? 0) + 1);
    peaks.set(key, Math.max(peaks.get(key) ?? 0, running.get(key)!));
    await sleep(8);
    running.set(key, running.get(key)! - 1);
  }
  return { run, peaks };
}

describeStores(FULL_STORES, 'flow control', (store) => {
  it('runs two at a time for each key, on two workers, with one pickup a job', async () => {
    const options = store.fresh();
    const { run, peaks } = meter();
    const Task = jobOf((n) => run(n % 4), JobLimit({ key: (n: number) => n % 4, concurrency: 2 }));
    const apps = [await boot([Task], options), await boot([Task], options)];
    const pickups = apps.map(({ app }) => countClaims(app));
    await apps[0].jobs.enqueueMany(Task, range(200));
    await until(async () => (await apps[0].admin.count({ state: 'completed' })) === 200);
    expect([...peaks.values()]).toEqual([2, 2, 2, 2]);
    expect(pickups[0].claimed + pickups[1].claimed).toBeLessThan(220);
  });

  it('limits a job that was enqueued by a process that does not know it', async () => {
    const options = store.fresh();
    const { run, peaks } = meter();
    const Task = jobOf((key) => run(key), JobLimit({ key: (key: string) => key, concurrency: 1 }));
    const producer = await boot([], options);
    const [{ id }] = await producer.jobs.enqueueMany('Task', ['a', 'a', 'a', 'a', 'b'], { queue: 'default' });
    const { admin } = await boot([Task], options);
    await until(async () => (await admin.count({ state: 'completed' })) === 5);
    expect(peaks.get('a')).toBe(1);
    expect(await admin.get(id)).toMatchObject({ key: 'a', attempts: 1 });
  });

  it('starts no more than the rate allows', async () => {
    const starts: number[] = [];
    const Task = jobOf(() => starts.push(Date.now()), JobLimit({ rate: { max: 3, per: 300 } }));
    const { jobs } = await boot([Task], store.fresh());
    const before = Date.now();
    await jobs.enqueueMany(Task, range(9));
    await until(() => starts.length === 9);
    expect(starts.filter((at, index) => at - before < 300 * Math.floor(index / 3))).toEqual([]);
  });

  it('stops calling a service that is down, probes it, and resumes with the retries unspent', async () => {
    let up = false;
    let failures = 0;
    const call = () => up || Promise.reject(new Error(`down ${++failures}`));
    const Task = jobOf(call, Backoff({ delay: 0 }), JobLimit({ breaker: { failures: 3, cooldown: 100 } }));
    const { jobs, admin } = await boot([Task], store.fresh());
    await jobs.enqueueMany(Task, range(500));
    await until(async () => (await admin.stats()).breakers.length === 1);
    await sleep(800);
    up = true;
    await until(async () => (await admin.count({ state: 'completed' })) === 500);
    const { jobs: all } = await admin.find({ state: 'completed' }, { limit: 500 });
    expect(failures).toBeLessThan(30);
    expect(all.reduce((retries, job) => retries + job.attempts - 1, 0)).toBe(failures);
  });

  it('does not count a discarded error against the breaker', async () => {
    const limit = JobLimit({ concurrency: 1, breaker: { failures: 2, cooldown: '1h' } });
    const Task = jobOf(() => Promise.reject(new RangeError()), DiscardOn(RangeError), limit);
    const { jobs, admin } = await boot([Task], store.fresh());
    await jobs.enqueueMany(Task, range(5));
    await until(async () => (await admin.count({ state: 'dead' })) === 5);
    expect((await admin.stats()).breakers).toEqual([]);
  });

  it('pauses, limits and resumes a queue', async () => {
    const { run, peaks } = meter();
    const Task = jobOf(() => run('all'));
    const { jobs, admin } = await boot([Task], store.fresh());
    await admin.pause('default');
    await admin.limit('default', { concurrency: 3 });
    await jobs.enqueueMany(Task, range(30));
    await sleep(100);
    expect(peaks.size).toBe(0);
    await admin.resume('default');
    await until(async () => (await admin.count({ state: 'completed' })) === 30);
    expect(peaks.get('all')).toBe(3);
  });

  it('replays into the queue of a newer build, at the concurrency of that queue', async () => {
    const options = store.fresh();
    const { run, peaks } = meter();
    const Broken = jobOf(() => Promise.reject(new RangeError()), DiscardOn(RangeError));
    const { jobs, admin } = await boot([Broken], { ...options, worker: { queues: ['default'] } });
    await boot([jobOf(() => run('mended'))], { ...options, worker: { queues: ['next'] } });
    await jobs.enqueueMany(Broken, range(10));
    await until(async () => (await admin.count({ state: 'dead' })) === 10);
    await admin.limit('next', { concurrency: 2 });
    await admin.replay({ all: true }, { queue: 'next' });
    await until(async () => (await admin.count({ state: 'completed' })) === 10);
    expect(peaks.get('mended')).toBe(2);
  });

  it('holds a unique key while the job waits for its retry, and frees it at the end', async () => {
    const Task = jobOf((_, job) => job.attempt > 1 || Promise.reject(new Error()), Backoff({ delay: '1h' }));
    const { jobs, admin } = await boot([Task], store.fresh());
    const racers = await Promise.all(range(5).map(() => jobs.enqueue(Task, 0, { unique: 'k' })));
    const { id } = racers[0];
    expect(racers.filter((it) => !it.duplicate)).toEqual([{ id, duplicate: false }]);
    await until(async () => (await admin.get(id))!.attempts === 1);
    expect(await jobs.enqueue(Task, 0, { unique: 'k' })).toEqual({ id, duplicate: true });
    await admin.runNow({ ids: [id] });
    await jobs.wait(id);
    expect((await jobs.enqueue(Task, 0, { unique: 'k' })).duplicate).toBe(false);
  });

  it("frees a key that is held until 'started' once the job runs", async () => {
    const [started, end] = [latch(), latch()];
    const Task = jobOf(() => (started.open(), end.opened));
    const { jobs } = await boot([Task], store.fresh());
    const unique = { key: 7, until: 'started' } as const;
    await jobs.enqueue(Task, 0, { unique });
    await started.opened;
    expect((await jobs.enqueue(Task, 0, { unique }).finally(end.open)).duplicate).toBe(false);
  });

  it('skips finished steps on a retry, and stores progress', async () => {
    const calls: string[] = [];
    const Task = jobOf(
      async (_, { step, progress, attempt }) => {
        const [at] = await Promise.all([
          step('charge', () => (calls.push('charge'), new Date(1))),
          step('void', () => void calls.push('void')),
        ]);
        await step('ship', () => calls.push('ship') && attempt === 1 && Promise.reject(new Error()));
        for (const percent of [10, 50, 100]) void progress({ percent });
        return at;
      },
      Backoff({ delay: 0 }),
    );
    const { jobs, admin } = await boot([Task], store.fresh());
    const { id } = await jobs.enqueue(Task);
    expect(await jobs.wait(id)).toEqual(new Date(1));
    expect(calls).toEqual(['charge', 'void', 'ship', 'ship']);
    expect(await admin.get(id)).toMatchObject({
      steps: { charge: new Date(1), ship: false },
      progress: { percent: 100 },
    });
  });

  it('refuses a step name that is used twice, rather than skip the work', async () => {
    const Task = jobOf(async (_, job) => [await job.step('s', () => 1), await job.step('s', () => 2)]);
    const { jobs } = await boot([Task], store.fresh());
    await expect(jobs.wait((await jobs.enqueue(Task)).id)).rejects.toThrow('"s" is used twice');
  });

  it('aborts the signal of a job that another app cancels, and ignores its outcome', async () => {
    const options = store.fresh();
    const started = latch<JobContext>();
    const Task = jobOf((_, job) => (started.open(job), sleep(60_000, 0, { signal: job.signal })));
    const { worker } = await boot([Task], options);
    const { jobs, admin } = await boot([Task], { ...options, worker: false });
    const { id } = await jobs.enqueue(Task);
    const { signal } = await started.opened;
    await admin.cancel({ ids: [id] });
    await until(() => signal.aborted && worker.status().running === 0);
    expect(await admin.get(id)).toMatchObject({ state: 'cancelled', errors: [] });
  });

  it('stores the first run of performNow with the job that it enqueues', async () => {
    const calls: string[] = [];
    const Task = jobOf(
      async (_, job) => {
        await job.step('once', () => calls.push('once'));
        if (job.attempt === 1) throw new Error('in the caller');
        return [job.attempt, job.errors[0].message];
      },
      Backoff({ delay: 0 }),
    );
    const { jobs } = await boot([Task], store.fresh());
    const { id } = (await jobs.performNow(Task, 0, { enqueueOnFailure: true })) as { id: string };
    expect([await jobs.wait(id), calls]).toEqual([[2, 'in the caller'], ['once']]);
  });
});

function countClaims(app: INestApplicationContext) {
  const adapter = app.get(JobAdapter);
  const exchange = adapter.exchange.bind(adapter);
  const count = { claimed: 0 };
  adapter.exchange = async (request) => {
    const reply = await exchange(request);
    count.claimed += reply.jobs.length;
    return reply;
  };
  return count;
}
