import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, it } from '@jest/globals';
import {
  Backoff,
  Job,
  MaxRetry,
  PayloadError,
  RetryOn,
  UnsupportedAdapterError,
  type JobContext,
} from 'nestjs-retriable';
import { BeanstalkAdapter, type BeanstalkOptions } from 'nestjs-retriable/beanstalk';
import { boot } from '../support/app.js';
import { describeWith } from '../support/stores.js';
import { until } from '../support/wait.js';
import { echo, independent, sharedServer } from './support.js';

describeWith(['beanstalkd'], "the format 'easystalk'", () => {
  const shared = sharedServer();

  function fresh(options: BeanstalkOptions = {}) {
    const tubePrefix = shared.fresh().options.namespace;
    const adapter = () => new BeanstalkAdapter({ url: shared.server.url, format: 'easystalk', tubePrefix, ...options });
    return { adapter, tubePrefix };
  }

  it('puts the bare picked keys in the tube of the prefix and the name, at priority 500 for 120 s', async () => {
    @Job({ pick: ['to'] })
    class Mail {
      perform(_payload: { to: unknown; secret?: string }) {}
    }
    const { adapter, tubePrefix } = fresh();
    const { jobs } = await boot([Mail], { adapter: adapter(), worker: false });
    const client = await independent(shared.server, `${tubePrefix}Mail`);

    await jobs.enqueue(Mail, { to: 'zoë', secret: 'x' }, { delay: '1h', runAt: new Date(0) });
    expect(await client.take()).toMatchObject({ body: '{"to":"zoë"}', stats: { pri: '500', ttr: '120', delay: '0' } });
    await expect(jobs.enqueue(Mail, { to: new Date() })).rejects.toThrow(PayloadError);
    await expect(jobs.enqueue(Mail, { to: 1 }, { maxRetry: 1 })).rejects.toThrow(UnsupportedAdapterError);
    await expect(jobs.enqueue(Mail, { to: 1 }, { queue: 'other' })).rejects.toThrow(UnsupportedAdapterError);
  });

  it('waits as EasyStalk does, buries after 5 retries, and replays with no releases', async () => {
    @Job()
    @MaxRetry(5)
    @Backoff('easystalk')
    class Failing {
      perform() {
        throw new Error('no');
      }
    }
    const { adapter, tubePrefix } = fresh();
    const { admin, worker } = await boot([Failing], { adapter: adapter() });
    const client = await independent(shared.server, `${tubePrefix}Failing`);
    const id = await client.put('{}', { priority: 4_000_000_000 });
    for (const [index, least] of [60, 240, 780, 2_400, 7_260].entries()) {
      const stats = await until(() => client.job(id).then((job) => job.releases === `${index + 1}` && job));
      expect(Number(stats.delay)).toBeGreaterThanOrEqual(least);
      expect(Number(stats.delay)).toBeLessThanOrEqual((least * 4) / 3);
      await client.kickJob(id);
    }
    await until(async () => (await client.job(id)).state === 'buried');
    await worker.stop();

    await expect(admin.replay({ error: 'no' })).rejects.toThrow(UnsupportedAdapterError);
    expect(await admin.replay({ name: Failing })).toEqual({ matched: 1, replayed: 1 });
    expect(await admin.count({ name: Failing, state: 'pending' })).toBe(1);
    expect((await client.take()).stats).toMatchObject({ releases: '0', pri: '4000000000' });
  });

  it('spends no release on a snooze, or on a job that is handed back at shutdown', async () => {
    const attempts: number[] = [];
    @Job()
    @Backoff({ delay: 0 })
    class Patient {
      async perform(_: object, job: JobContext) {
        const run = attempts.push(job.attempt);
        if (run === 1) throw new Error('no');
        if (run === 2) return job.snooze(1);
        await new Promise(() => {});
      }
    }
    const { adapter, tubePrefix } = fresh();
    const { app, jobs } = await boot([Patient], { adapter: adapter(), worker: { shutdownTimeout: 50 } });
    await jobs.enqueue(Patient, {});
    await until(() => attempts.length === 3);
    await app.close();
    expect(attempts).toEqual([1, 2, 2]);
    expect((await (await independent(shared.server, `${tubePrefix}Patient`)).take()).stats.releases).toBe('1');
  });

  it('serves the tube that a function names, and buries a body that is not a JSON object', async () => {
    const { Echo, seen } = echo();
    const client = await independent(shared.server, 'legacy.echo');
    for (const body of ['{oops', '[1]', '{"a":1}']) await client.put(body);
    const { adapter } = fresh({ tube: ({ name }) => `legacy.${name.toLowerCase()}` });
    const { admin, logs } = await boot([Echo], { adapter: adapter() });
    await until(async () => seen.length > 0 && (await admin.count({ state: 'dead' })) === 2);
    expect(logs.join()).toMatch(/Buried job \d+ .*not a JSON object/);

    await admin.replay({ all: true }, { payload: (text) => ({ was: text }) });
    await until(() => seen.length === 3);
    expect(seen).toEqual(expect.arrayContaining([{ a: 1 }, { was: '{oops' }, { was: [1] }]));
  });

  it('fails boot for a job that needs stored state, has no valid tube, or shares one', async () => {
    class Base {
      perform() {}
    }
    @Job()
    @RetryOn(TypeError, { maxRetry: 3 })
    class Budgeted extends Base {}
    @Job({ name: 'Billing::Charge' })
    class Nested extends Base {}
    @Job()
    class Plain extends Base {}
    await expect(boot([Budgeted], { adapter: fresh().adapter() })).rejects.toThrow(UnsupportedAdapterError);
    await expect(boot([Nested], { adapter: fresh().adapter() })).rejects.toThrow(/beanstalkd does not allow/);
    await expect(boot([Nested, Plain], { adapter: fresh({ tube: () => 'one' }).adapter() })).rejects.toThrow(/share/);
  });

  describeWith(['ruby'], 'beside Ruby', () => {
    async function ruby(...args: string[]) {
      const script = fileURLToPath(new URL('peer.rb', import.meta.url));
      const { stdout } = await promisify(execFile)('ruby', ['-Ku', script, `${shared.server.port}`, ...args]);
      return stdout && JSON.parse(stdout);
    }

    it('each side works what the other puts, and both count the same failures', async () => {
      const runs: unknown[] = [];
      let stop = () => {};
      @Job()
      @Backoff({ delay: 0 })
      class Ship {
        perform(payload: object, { attempt }: JobContext) {
          runs.push({ payload, attempt });
          stop();
          throw new Error('no');
        }
      }
      const { adapter, tubePrefix } = fresh();
      const [tube, keys] = [`${tubePrefix}Ship`, { to: 'Zoë', parcels: [1, 2.5, null] }];
      await ruby(tube, 'put', JSON.stringify(keys));
      await ruby(tube, 'fail');

      const stopped = new Promise<void>((resolve) => (stop = resolve));
      const booting = boot([Ship], { adapter: adapter() });
      const [{ jobs, worker }] = await Promise.all([booting, stopped]);
      await worker.stop();
      expect(runs[0]).toEqual({ payload: keys, attempt: 2 });
      expect(await ruby(tube, 'work')).toMatchObject({ keys, releases: 1 + runs.length });

      await jobs.enqueue(Ship, keys);
      expect(await ruby(tube, 'work')).toEqual({ keys, releases: 0, pri: 500, ttr: 120 });
    });
  });
});
