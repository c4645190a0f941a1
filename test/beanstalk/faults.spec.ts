import { expect, it } from '@jest/globals';
import { Backoff, EnqueueError, Job, MaxRetry, type JobContext, type JobAdmin } from 'nestjs-retriable';
import { BeanstalkAdapter } from 'nestjs-retriable/beanstalk';
import { boot } from '../support/app.js';
import { freePort, scratchDir, startServer } from '../support/servers.js';
import { describeWith } from '../support/stores.js';
import { until } from '../support/wait.js';
import { echo, independent, ownServer } from './support.js';

describeWith(['beanstalkd'], 'beanstalkd under faults', () => {
  it.each(['retriable', 'easystalk'] as const)(
    'the %s format keeps the count of attempts through restarts of the worker and the server',
    async (format) => {
      const attempts: number[] = [];
      let stop = () => {};
      @Job()
      @MaxRetry(2)
      @Backoff({ delay: 0 })
      class Failing {
        perform(_: object, job: JobContext) {
          attempts.push(job.attempt);
          stop();
          throw new Error('no');
        }
      }
      const server = await ownServer();
      for (const run of [1, 2, 3]) {
        const { app, jobs, worker } = await boot([Failing], {
          adapter: new BeanstalkAdapter({ url: server.url, format }),
        });
        stop = () => void worker.stop();
        if (run === 1) await jobs.enqueue(Failing, {});
        await until(() => attempts.length >= run);
        await app.close();
        await server.stop('SIGKILL');
        await server.start();
      }
      expect(attempts).toEqual([1, 2, 3]);
      const { admin } = await boot([Failing], { adapter: new BeanstalkAdapter({ url: server.url, format }) });
      expect((await admin.stats()).totals).toMatchObject({ dead: 1, pending: 0, running: 0 });
    },
  );

  it('aborts a run whose server restarts, rejects enqueues meanwhile, and runs the job again unspent', async () => {
    const runs: JobContext[] = [];
    @Job()
    @MaxRetry(0)
    class Long {
      async perform(_: unknown, job: JobContext) {
        if (runs.push(job) === 1) await new Promise((resolve) => job.signal.addEventListener('abort', resolve));
      }
    }
    const server = await ownServer();
    const { jobs, admin } = await boot([Long], { adapter: server.url });
    await jobs.enqueue(Long);
    await until(() => runs.length === 1);
    await server.stop('SIGKILL');
    await expect(jobs.enqueue(Long)).rejects.toThrow(EnqueueError);
    await server.start();
    await until(async () => runs.length === 2 && runs[0].signal.aborted && (await admin.count()) === 0);
    expect(runs.map(({ attempt }) => attempt)).toEqual([1, 1]);
  });

  it('drops the outcome of a run that blocked the event loop past its time to run', async () => {
    const attempts: number[] = [];
    @Job()
    @MaxRetry(0)
    class Blocking {
      perform(_: unknown, job: JobContext) {
        if (attempts.push(job.attempt) > 1) return;
        Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1_500);
        throw new Error('too late');
      }
    }
    async function blockOnce(triesLeft: number): Promise<JobAdmin> {
      attempts.length = 0;
      const server = await ownServer();
      const adapter = new BeanstalkAdapter({ url: server.url, timeToRun: '1s' });
      const { jobs, admin } = await boot([Blocking], { adapter, worker: { concurrency: 1 } });
      const client = await independent(server, 'retriable.default');
      const timedOut = async () => (await client.server())['job-timeouts'] !== '0';
      await jobs.enqueue(Blocking);
      await until(async () => (await timedOut()) || (await admin.count({ state: 'dead' })));
      // On a busy machine the server sometimes keeps the reservation, and then there is no stale outcome to drop.
      return (await timedOut()) || triesLeft === 0 ? admin : blockOnce(triesLeft - 1);
    }
    const admin = await blockOnce(7);
    await until(async () => attempts.length === 2 && (await admin.count()) === 0);
    expect(attempts).toEqual([1, 1]);
  });

  it('goes on with one of two servers down, and takes up its jobs when it is back', async () => {
    const { Echo, seen } = echo();
    const [steady, shaky] = [await ownServer(), await ownServer()];
    const stranded = await boot([Echo], { adapter: shaky.url, worker: false });
    await stranded.jobs.enqueue(Echo, -1);
    await stranded.app.close();
    await shaky.stop();

    const adapter = new BeanstalkAdapter({ url: [shaky.url, steady.url], poolSize: 3 });
    const { jobs, logs } = await boot([Echo], { adapter });
    for (let n = 0; n < 10; n++) await jobs.enqueue(Echo, n);
    await until(() => seen.length === 10);
    expect(logs.filter((line) => line.includes(`${shaky.port} is unavailable`))).toHaveLength(1);

    await shaky.start();
    await until(() => seen.includes(-1));
    for (let n = 10; n < 50; n++) await jobs.enqueue(Echo, n);
    await until(() => seen.length === 51);
    expect(new Set(seen).size).toBe(51);
    expect(Number((await (await independent(shaky, 'default')).server())['cmd-put'])).toBeGreaterThan(0);
  });

  it('puts jobs elsewhere while a server drains, and keeps a retry that it will not take', async () => {
    let runs = 0;
    @Job()
    @Backoff({ delay: '1h' })
    class Failing {
      perform() {
        runs++;
        throw new Error('no');
      }
    }
    const [draining, spare] = [await ownServer(), await ownServer()];
    const alone = await boot([Failing], { adapter: draining.url, worker: false });
    await alone.jobs.enqueue(Failing);
    const client = await independent(draining, 'retriable.default');
    process.kill(Number((await client.server()).pid), 'SIGUSR1');
    await until(async () => (await client.server()).draining === 'true');
    await expect(alone.jobs.enqueue(Failing)).rejects.toThrow(/answered DRAINING/);

    const { jobs, admin, logs } = await boot([Failing], { adapter: `${draining.url},${spare.url}` });
    for (let n = 0; n < 10; n++) await jobs.enqueue(Failing);
    await until(async () => runs === 11 && (await admin.count({ state: 'running' })) === 0);
    expect(await admin.count({ state: 'pending' })).toBe(11);
    expect(await client.tube()).toMatchObject({ 'current-jobs-delayed': '1' });
    expect(logs.join()).toMatch(/cannot store the new state of job \w+ \(DRAINING\)/);
  });

  it('says which jobs were stored when the server dies during an insert', async () => {
    const { Echo } = echo();
    const server = await ownServer();
    const { jobs, admin } = await boot([Echo], { adapter: server.url, worker: false });
    const payloads = Array.from({ length: 100_000 }, (_, n) => ({ n }));
    const outcome = jobs.enqueueMany(Echo, payloads).catch((error: EnqueueError) => error);
    await until(() => admin.count({ state: 'pending' }));
    await server.stop('SIGKILL');
    const { stored } = (await outcome) as EnqueueError;
    await server.start();
    expect(stored.length).toBeGreaterThan(0);
    expect(stored.at(-1)!.index).toBe(stored.length - 1);
    expect(await until(() => admin.count({ state: 'pending' }))).toBeGreaterThanOrEqual(stored.length);
  });

  it('fails boot with no server, and warns of one that keeps no log', async () => {
    const port = await freePort();
    const url = `beanstalk://127.0.0.1:${port}`;
    const server = await startServer({
      program: 'beanstalkd',
      args: ['-l', '127.0.0.1', '-p', `${port}`],
      url,
      port,
      dir: scratchDir(),
    });
    try {
      const { app, logs } = await boot([], { adapter: url });
      await app.close();
      expect(logs.join()).toMatch(/has no log.*-b DIR/);
    } finally {
      await server.dispose();
    }
    await expect(boot([], { adapter: url })).rejects.toThrow(/is unavailable: ECONNREFUSED/);
  });
});
