import { setTimeout as sleep } from 'node:timers/promises';
import { expect, it } from '@jest/globals';
import { Backoff, Job, MaxRetry, PayloadError, RetryOn, UnsupportedAdapterError } from 'nestjs-retriable';
import { BeanstalkAdapter } from 'nestjs-retriable/beanstalk';
import { boot } from '../support/app.js';
import { jobOf } from '../support/job-of.js';
import { describeWith } from '../support/stores.js';
import { until } from '../support/wait.js';
import { echo, independent, ownServer, sharedServer } from './support.js';

describeWith(['beanstalkd'], 'jobs on beanstalkd', () => {
  const shared = sharedServer();

  it('fails, backs off, retries, is buried, and replays pristine under its id', async () => {
    const runs: { id: string; attempt: number; errors: number; at: number }[] = [];
    const Flaky = jobOf(
      (_, { id, attempt, errors }) => {
        if (runs.push({ id, attempt, errors: errors.length, at: Date.now() }) < 3) throw new Error('upstream 503');
      },
      MaxRetry(1),
      Backoff({ delay: 300, jitter: 'none' }),
    );
    const { options, tube } = shared.fresh();
    const { jobs, admin } = await boot([Flaky], options);
    const client = await independent(shared.server, tube);
    const { id } = await jobs.enqueue(Flaky, {});

    await until(() => admin.count({ state: 'dead', error: '503' }));
    expect(await client.tube()).toMatchObject({ 'current-jobs-buried': '1', 'current-jobs-delayed': '0' });
    expect(runs[1].at - runs[0].at).toBeGreaterThanOrEqual(300);

    expect(await admin.replay({ ids: [id] })).toEqual({ matched: 1, replayed: 1 });
    await until(async () => runs.length === 3 && (await admin.count()) === 0);
    expect(runs).toMatchObject([
      { id, attempt: 1, errors: 0 },
      { id, attempt: 2, errors: 1 },
      { id, attempt: 1, errors: 0 },
    ]);
  });

  it('puts what an independent client can read, with its priority, delay and time to run', async () => {
    const { Echo } = echo();
    const { namespace } = shared.fresh().options;
    const adapter = new BeanstalkAdapter({ url: shared.server.url, tubePrefix: 'acme/', timeToRun: '90s' });
    const { jobs } = await boot([Echo], { adapter, namespace, worker: false });
    const client = await independent(shared.server, `acme/${namespace}.default`);

    const { id } = await jobs.enqueue(Echo, { to: 'zoë' }, { priority: 7 });
    const { stats, body } = await client.take();
    expect(stats).toMatchObject({ pri: '7', ttr: '90', delay: '0' });
    expect(JSON.parse(body)).toMatchObject({ retriable: 1, id, name: 'Echo', payload: { to: 'zoë' } });

    await jobs.enqueue(Echo, {}, { delay: 60_001 });
    expect(await client.job((await client.peekDelayed()).id)).toMatchObject({ pri: '500', delay: '61' });
  });

  it('works the envelopes of an independent client, and buries its other bodies with a reason', async () => {
    const { Echo, seen } = echo();
    const { options, tube } = shared.fresh();
    const client = await independent(shared.server, tube);
    const foreign = ['\0{oops', 'null', '{"a":1}', '{"retriable":1,"name":"Echo","payload":1,"attempts":"x"}'];
    for (const body of foreign) await client.put(body);
    await client.put('{"retriable":2,"name":"Echo","payload":"newer"}');
    await client.put('{"retriable":1,"name":"Stranger","payload":"unknown"}');
    await client.put('{"retriable":1,"payload":{"a":1,"payload":2},"name":"Echo"}');
    await client.put('{ "retriable": 1, "name": "Echo", "payload": {"b":1,"payload":2} }');
    const { admin, logs } = await boot([Echo], options);

    await until(async () => seen.length === 2 && (await admin.count({ state: 'running' })) === 0);
    expect(seen).toEqual([
      { a: 1, payload: 2 },
      { b: 1, payload: 2 },
    ]);
    expect(await client.tube()).toMatchObject({ 'current-jobs-buried': '4', 'current-jobs-delayed': '2' });
    expect(logs.filter((line) => /Buried job \d+.*(not JSON|no envelope|garbled)/.test(line))).toHaveLength(4);
    expect(await admin.count({ state: 'dead', error: 'not JSON' })).toBe(1);
    expect(await admin.replay({ all: true })).toEqual({ matched: 4, replayed: 0 });
    expect((await client.peekBuried()).payload.toString()).toBe(foreign[0]);
  });

  it('refuses a large body or a bad tube before sending, and no text becomes a command', async () => {
    const { Echo, seen } = echo();
    const server = await ownServer();
    const { jobs, worker } = await boot([Echo], { adapter: server.url });
    const client = await independent(server, 'default');
    const tricky = ['\r\nkick 1\r\n', '"}\r\nput 0 0 1 1\r\nx\r\n', '😀'.repeat(16_000)];

    const results = await Promise.allSettled([...tricky, 'é'.repeat(33_000)].map((text) => jobs.enqueue(Echo, text)));
    expect(results.map(({ status }) => status)).toEqual(['fulfilled', 'fulfilled', 'fulfilled', 'rejected']);
    expect((results[3] as PromiseRejectedResult).reason).toBeInstanceOf(PayloadError);
    for (const queue of ['two words', 'é', 'q'.repeat(195)]) {
      await expect(jobs.enqueue(Echo, 1, { queue })).rejects.toThrow(/beanstalkd does not allow/);
    }
    await expect(jobs.enqueue(Echo, 1, { queue: 'a\r\nkick 1' })).rejects.toThrow(/control characters/);
    await until(() => seen.length === 3);
    await worker.stop();
    expect(new Set(seen)).toEqual(new Set(tricky));
    expect(await client.server()).toMatchObject({ 'cmd-put': '3', 'cmd-kick': '0' });
  });

  it('stores none of a list whose last job is too large, or whose tube is not allowed', async () => {
    const { Echo } = echo();
    const server = await ownServer(['-z', '4096']);
    const { jobs } = await boot([Echo], { adapter: server.url, worker: false });
    const small = Array<string>(500).fill('x');
    await expect(jobs.enqueueMany(Echo, [...small, '€'.repeat(1_100)])).rejects.toThrow(PayloadError);
    await expect(jobs.enqueueMany(Echo, small, { queue: 'two words' })).rejects.toThrow(/does not allow/);
    expect(await (await independent(server, 'default')).server()).toMatchObject({ 'cmd-put': '0' });
  });

  it('touches a job that outlasts its time to run, so that it runs once', async () => {
    let [started, ended] = [0, 0];
    @Job()
    class Slow {
      async perform() {
        started++;
        await sleep(3_000);
        ended++;
      }
    }
    const server = await ownServer();
    const adapter = () => new BeanstalkAdapter({ url: server.url, timeToRun: '2s' });
    const { jobs, admin } = await boot([Slow], { adapter: adapter() });
    await boot([Slow], { adapter: adapter() });
    await jobs.enqueue(Slow);
    await until(async () => ended && (await admin.count()) === 0);
    expect(started).toBe(1);
    expect(await (await independent(server, 'default')).server()).toMatchObject({ 'job-timeouts': '0' });
  });

  it('keeps the budgets of the largest job by shortening its errors', async () => {
    let runs = 0;
    class Throttled extends Error {}
    @Job()
    @RetryOn(Throttled, { maxRetry: 3, backoff: { delay: 0 } })
    class Bulky {
      perform(_payload: string) {
        runs++;
        throw new Throttled('"é'.repeat(1_000));
      }
    }
    const { jobs, admin } = await boot([Bulky], shared.fresh().options);
    await jobs.enqueue(Bulky, 'x'.repeat(64_350));
    await until(() => admin.count({ state: 'dead', error: 'Throttled' }));
    expect(runs).toBe(4);
  });

  it('replays only the dead jobs that a filter chooses, and a dry run changes nothing', async () => {
    const fail = () => Promise.reject(new Error('no'));
    @Job()
    @MaxRetry(0)
    class Mail {
      perform(_payload: number) {
        return fail();
      }
    }
    @Job()
    class Report extends Mail {}
    const { options, tube } = shared.fresh();
    const { jobs, admin, worker } = await boot([Mail, Report], options);
    const other = await boot([Mail, Report], { ...options, worker: false });
    const client = await independent(shared.server, tube);
    const numbers = [...Array(150).keys()];
    await Promise.all([jobs.enqueueMany(Mail, numbers), jobs.enqueueMany(Report, numbers, { priority: 9 })]);
    await until(async () => (await admin.count({ state: 'dead' })) === 300);
    await worker.stop();

    const first = await client.peekBuried();
    const previews = await Promise.all(
      [admin, other.admin].map((one) => one.replay({ name: Report }, { dryRun: true })),
    );
    expect(previews).toEqual(Array(2).fill({ matched: 150, replayed: 0 }));
    expect(await client.peekBuried()).toEqual(first);
    expect(await client.tube()).toMatchObject({ 'current-jobs-buried': '300', 'current-jobs-ready': '0' });

    const races = await Promise.all([admin, other.admin].map((one) => one.replay({ name: Report })));
    expect(races[0].replayed + races[1].replayed).toBe(150);
    expect(await client.tube()).toMatchObject({ 'current-jobs-buried': '150', 'current-jobs-ready': '150' });
    expect((await client.take()).stats.pri).toBe('9');
    expect(await admin.count({ state: 'dead', name: Mail })).toBe(150);
    await expect(admin.count({ state: 'pending', name: Mail })).rejects.toThrow(UnsupportedAdapterError);
  });

  it('runs a dead job that another client kicks, and buries again one that it only let slip', async () => {
    const attempts: number[] = [];
    const Doomed = jobOf((_, job) => {
      attempts.push(job.attempt);
      throw new Error('no');
    }, MaxRetry(0));
    const { options, tube } = shared.fresh();
    const { jobs, admin } = await boot([Doomed], options);
    const buried = () => until(async () => (await admin.count({ state: 'dead' })) === 1 && (await admin.count()) === 1);
    await jobs.enqueue(Doomed);
    await buried();

    const client = await independent(shared.server, tube);
    const { id } = await client.reserveJob(Number((await client.peekBuried()).id));
    await client.release(id);
    await buried();
    expect(attempts).toEqual([1]);

    await client.kickJob(id);
    await until(() => attempts.length === 2);
    expect(attempts).toEqual([1, 2]);
  });
});
