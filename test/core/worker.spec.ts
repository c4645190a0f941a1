import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { describe, expect, it } from '@jest/globals';
import { Global, Injectable, Module } from '@nestjs/common';
import { Backoff, Job, JobClient, JobContext, MaxRetry, type JobEvent } from 'nestjs-retriable';
import { boot } from '../support/app.js';
import { jobOf } from '../support/job-of.js';
import { describeStores, FULL_STORES } from '../support/stores.js';
import { latch, until } from '../support/wait.js';

describeStores(FULL_STORES, 'the worker', (store) => {
  it('keeps a job that waits for its retry across a restart, with its count and errors', async () => {
    const options = store.fresh();
    const Task = jobOf(
      (_, job) => (job.attempt === 1 ? Promise.reject(new Error('first')) : job.errors[0].message),
      Backoff({ delay: '1h' }),
    );
    const before = await boot([Task], options);
    const { id } = await before.jobs.enqueue(Task);
    await until(async () => (await before.admin.get(id))!.attempts === 1);
    await before.app.close();

    const { jobs, admin } = await boot([Task], options);
    expect(await admin.get(id)).toMatchObject({
      state: 'pending',
      attempts: 1,
      errors: [{ message: 'first', reason: 'Retry 1 of 25' }],
    });
    await admin.runNow({ ids: [id] });
    expect(await jobs.wait(id)).toBe('first');
  });

  it('applies the policy of a new deploy to a job that is already waiting', async () => {
    const options = store.fresh();
    const down = () => Promise.reject(new Error('down'));
    const before = await boot([jobOf(down, MaxRetry(0))], { ...options, worker: false });
    const { id } = await before.jobs.enqueue('Task');
    const { jobs } = await boot([jobOf(down, MaxRetry(2), Backoff({ delay: 0 }))], options);
    await expect(jobs.wait(id)).rejects.toMatchObject({ job: { attempts: 3 } });
  });

  it('holds the concurrency of each queue, and serves only its queues and the jobs that it knows', async () => {
    const gate = latch();
    const Task = jobOf(() => gate.opened);
    const { jobs, admin, worker } = await boot([Task], { ...store.fresh(), worker: { queues: { a: 2, b: 3 } } });
    await jobs.enqueue('FromTheNextRelease', null, { queue: 'a', priority: 0 });
    for (const queue of ['a', 'b', 'c']) await jobs.enqueueMany(Task, [1, 2, 3, 4, 5], { queue });
    await until(() => worker.status().running === 5);
    expect(worker.status()).toMatchObject({
      state: 'running',
      connected: true,
      queues: { a: { running: 2 }, b: { running: 3 } },
    });
    gate.open();
    await until(async () => (await admin.count({ state: 'completed' })) === 10);
    expect(await admin.count({ state: 'pending' })).toBe(6);
  });

  it('finds a queue that no job declares, unless it is excluded', async () => {
    const Task = jobOf((_, job) => job.queue);
    const { jobs, admin } = await boot([Task], { ...store.fresh(), worker: { exclude: ['slow'] } });
    const slow = await jobs.enqueue(Task, 0, { queue: 'slow' });
    expect(await jobs.wait((await jobs.enqueue(Task, 0, { queue: 'tenant 7' })).id)).toBe('tenant 7');
    expect((await admin.get(slow.id))!.state).toBe('pending');
  });

  it('hands back, unspent, what is unfinished at shutdownTimeout', async () => {
    const options = store.fresh();
    const started = latch<JobContext>();
    const Hung = jobOf((_, job) => new Promise(() => started.open(job)));
    const first = await boot([Hung], { ...options, worker: { shutdownTimeout: 50 } });
    const { id } = await first.jobs.enqueue(Hung);
    const job = await started.opened;
    await first.app.close();
    expect([job.signal.aborted, job.closing]).toEqual([true, true]);
    const { admin } = await boot([], options);
    await until(async () => (await admin.get(id))!.state === 'pending');
    expect(await admin.get(id)).toMatchObject({ attempts: 0, losses: 0, errors: [] });
  });

  it('gives back what it claimed ahead when jobs turn slow, so that an urgent job overtakes', async () => {
    const gate = latch();
    const order: string[] = [];
    const Task = jobOf((kind) => kind !== 'quick' && order.push(kind) && gate.opened);
    const { jobs, admin } = await boot([Task], { ...store.fresh(), worker: { concurrency: 2 } });
    await jobs.enqueueMany(Task, [...Array(1500).fill('quick'), ...Array(100).fill('slow')]);
    await until(async () => order.length === 2 && (await admin.count({ state: 'running' })) === 2);
    await jobs.enqueue(Task, 'urgent', { priority: 0 });
    gate.open();
    await until(() => order.length === 101);
    expect(order.indexOf('urgent')).toBe(2);
  });
});

describe('a run', () => {
  it('fails with JobTimeoutError once its signal aborts, even if the handler then returns', async () => {
    const Task = jobOf((_, { signal }) => once(signal, 'abort'), Job({ timeout: '20ms' }), MaxRetry(0));
    const { jobs } = await boot([Task]);
    await expect(jobs.wait((await jobs.enqueue(Task)).id)).rejects.toThrow('JobTimeoutError');
  });

  it('is given up 5 s after its timeout when it ignores the signal, and what it reports then is ignored', async () => {
    const late = latch();
    const Task = jobOf((_, job) => late.opened.then(() => job.progress('late')), MaxRetry(0));
    const { jobs, admin } = await boot([Task]);
    const { id } = await jobs.enqueue(Task, 0, { timeout: 10 });
    await expect(jobs.wait(id)).rejects.toThrow('JobTimeoutError');
    late.open();
    await sleep(30);
    expect(await admin.get(id)).toMatchObject({ state: 'dead', attempts: 1, progress: undefined });
  });

  it('knows its id, name, queue and when it was enqueued', async () => {
    const Task = jobOf((_, { id, name, queue, enqueuedAt }) => ({ id, name, queue, enqueuedAt }));
    const { jobs, admin } = await boot([Task]);
    const { id } = await jobs.enqueue(Task, 0, { queue: 'mail', delay: 30 });
    expect(await jobs.wait(id)).toEqual({
      id,
      name: 'Task',
      queue: 'mail',
      enqueuedAt: (await admin.get(id))!.enqueuedAt,
    });
  });

  it('keeps its first error and its last ten', async () => {
    const Task = jobOf((_, job) => Promise.reject(new Error(`${job.attempt}`)), MaxRetry(14), Backoff({ delay: 0 }));
    const { jobs } = await boot([Task]);
    const { job } = await jobs.wait<any>((await jobs.enqueue(Task)).id).catch((error) => error);
    expect(job.errors.map(({ message }: Error) => +message)).toEqual([1, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15]);
  });

  it("stores the job's own stack frames, and not the worker's", async () => {
    const Task = jobOf(() => JSON.parse('{'), MaxRetry(0));
    const { jobs } = await boot([Task]);
    const { job } = await jobs.wait<any>((await jobs.enqueue(Task)).id).catch((error) => error);
    expect(job.errors[0].stack).toContain('job-of.ts');
    expect(job.errors[0].stack).not.toContain('RetryInterceptor');
  });

  it('is told as events', async () => {
    const Task = jobOf((ok) => ok || Promise.reject(new Error()), MaxRetry(1), Backoff({ delay: 0 }));
    const { jobs, worker } = await boot([Task]);
    const events: JobEvent[] = [];
    worker.events.subscribe((event) => events.push(event));
    await jobs.wait((await jobs.enqueue(Task, true)).id);
    await jobs.enqueue(Task, false);
    await until(() => events.at(-1)!.type === 'dead');
    expect(events.map(({ type, attempt }) => type + attempt).join(' ')).toBe(
      'started1 completed1 started1 failed1 started2 failed2 dead2',
    );
  });
});

describe('the life of an app', () => {
  it('starts jobs after every provider is ready, drains before any is destroyed, and enqueues throughout', async () => {
    const trail: string[] = [];
    const started = latch();
    @Injectable()
    class Pool {
      constructor(private readonly jobs: JobClient) {}
      async onModuleInit() {
        await this.jobs.enqueue('Slow');
        await sleep(30);
        trail.push('init');
      }
      async onApplicationBootstrap() {
        await sleep(30);
        trail.push('bootstrap');
      }
      async onModuleDestroy() {
        await this.jobs.enqueue('Slow');
        trail.push('destroy');
      }
    }
    @Job()
    class Slow {
      async perform() {
        trail.push('start');
        started.open();
        await sleep(80);
        trail.push('end');
      }
    }
    @Global()
    @Module({ providers: [Pool] })
    class Database {}
    const { app, jobs } = await boot([Slow, Pool], {}, { imports: [Database] });
    await started.opened;
    await app.close();
    expect([...new Set(trail)]).toEqual(['init', 'bootstrap', 'start', 'end', 'destroy']);
    expect(trail.join(' ')).toMatch(/bootstrap start start end end destroy destroy$/);
    await expect(jobs.enqueue(Slow)).rejects.toThrow('has shut down');
  });

  it('only enqueues with worker: false, until the worker is started by hand', async () => {
    const Task = jobOf(() => 'ran');
    const { jobs, worker } = await boot([Task], { worker: false });
    const { id } = await jobs.enqueue(Task);
    await expect(jobs.wait(id, { timeout: 50 })).rejects.toThrow('did not finish');
    expect(worker.status()).toMatchObject({ state: 'stopped', enabled: false });
    await worker.start();
    expect(await jobs.wait(id)).toBe('ran');
  });
});
