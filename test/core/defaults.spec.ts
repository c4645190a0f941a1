import { rmSync } from 'node:fs';
import { join } from 'node:path';
import { afterEach, describe, expect, it, jest } from '@jest/globals';
import { Test } from '@nestjs/testing';
import {
  BeforeException,
  Job,
  JobAdapter,
  JobContext,
  JobLimit,
  MaxRetry,
  Recurring,
  RetriableModule,
} from 'nestjs-retriable';
import type { EnqueueOptions, JobOptions, RetriableOptions } from 'nestjs-retriable';
import { SqliteAdapter } from 'nestjs-retriable/sqlite';
import { boot } from '../support/app.js';
import { jobOf } from '../support/job-of.js';
import { scratchDir } from '../support/servers.js';
import { latch, until } from '../support/wait.js';
import { bootVirtual, every, gaps, untilAborted } from '../testing/support.js';

const down = () => Promise.reject(new Error('down'));

afterEach(() => void jest.useRealTimers());

describe('with no options', () => {
  it('jobs are stored in ./jobs.sqlite', async () => {
    const app = await Test.createTestingModule({ imports: [RetriableModule.forRoot()] }).compile();
    expect(app.get(JobAdapter)).toBeInstanceOf(SqliteAdapter);
    expect(app.get(JobAdapter).location).toContain(join(process.cwd(), 'jobs.sqlite'));
  });

  it("the namespace is 'retriable', which sees no job of another", async () => {
    const Task = jobOf(down);
    const dir = scratchDir();
    const adapter = `sqlite:${join(dir, 'shared.sqlite')}`;
    const apps = [];
    for (const namespace of [undefined, 'retriable', 'other']) {
      apps.push(await boot([Task], { adapter, namespace, worker: false }));
    }
    await apps[0].jobs.enqueue(Task);
    const counts = await Promise.all(apps.map(({ admin }) => admin.count()));
    await Promise.all(apps.map(({ app }) => app.close()));
    rmSync(dir, { recursive: true });
    expect(counts).toEqual([1, 1, 0]);
  });

  it('a schedule is in UTC', async () => {
    const { tester, admin } = await bootVirtual([jobOf(() => 1, Recurring('30 2 * * *'))]);
    expect(await tester.advance('1d')).toMatchObject([{ at: new Date('2030-01-01T02:30Z') }]);
    expect(admin.definitions()).toMatchObject([{ schedules: [{ timeZone: 'UTC' }] }]);
  });

  it('a worker runs 10 jobs at a time, and gives them 25 s at shutdown', async () => {
    const signals: AbortSignal[] = [];
    const Task = jobOf((_, { signal }) => (signals.push(signal), untilAborted(signal)));
    const { jobs, worker } = await boot([Task]);
    await jobs.enqueueMany(Task, Array(11).fill(0));
    await until(() => signals.length >= 10);
    jest.useFakeTimers();
    const stopped = worker.stop();
    await jest.advanceTimersByTimeAsync(24_999);
    expect(signals.map((signal) => signal.aborted)).toEqual(Array(10).fill(false));
    await jest.advanceTimersByTimeAsync(1);
    expect(signals.map((signal) => signal.aborted)).toEqual(Array(10).fill(true));
    await jest.advanceTimersByTimeAsync(2_000);
    await stopped;
  });

  it('a hook is waited for 30 s', async () => {
    const hooked = latch();
    @Job()
    class Hangs {
      perform = down;
      @BeforeException() before() {
        return new Promise(() => hooked.open());
      }
    }
    const { jobs } = await boot([Hangs]);
    jest.useFakeTimers();
    const start = Date.now();
    const waited = jobs.performNow(Hangs).catch(() => Date.now() - start);
    await hooked.opened;
    await jest.advanceTimersByTimeAsync(60_000);
    expect(await waited).toBe(30_000);
  });

  it('a payload, a result and a step may each take 1 MB', async () => {
    const [fits, tooLarge] = ['x'.repeat(2 ** 20 - 2), 'x'.repeat(2 ** 20 - 1)];
    const work = (where: string, job: JobContext) =>
      where === 'step' ? job.step('s', () => tooLarge) : where === 'result' ? tooLarge : where;
    const Task = jobOf(work);
    const { jobs } = await boot([Task]);
    const run = async (payload: string) => jobs.wait((await jobs.enqueue(Task, payload)).id);
    expect(await run(fits)).toHaveLength(fits.length);
    await expect(run(tooLarge)).rejects.toThrow(/^payload is larger than maxPayloadBytes/);
    await expect(run('result')).rejects.toThrow('result is larger than maxPayloadBytes');
    await expect(run('step')).rejects.toThrow('the step "s" is larger than maxPayloadBytes');
  });

  it('the last 10,000 completed jobs are kept', async () => {
    const Task = jobOf(() => undefined);
    const { jobs, admin } = await boot([Task]);
    await jobs.enqueueMany(Task, Array(10_005).fill(0));
    await until(async () => (await admin.count()) <= 10_000);
    expect(await admin.count()).toBe(10_000);
  });

  it("a breaker's cooldown doubles up to 8 times the first", async () => {
    const Task = jobOf(down, MaxRetry(6), JobLimit({ breaker: { failures: 1, cooldown: '1m' } }));
    const { jobs, tester } = await bootVirtual([Task]);
    await jobs.enqueue(Task);
    expect(gaps(await tester.drain()).map((ms) => ms / 60_000)).toEqual([1, 2, 4, 8, 8, 8]);
  });
});

describe('retention', () => {
  it('of 0 deletes a job as it is cancelled, with no worker to prune it', async () => {
    const Task = jobOf(down);
    const { jobs, admin } = await boot([Task], { retention: { completed: 0 }, worker: false });
    await jobs.enqueue(Task);
    expect([await admin.cancel({ all: true }), await admin.count()]).toEqual([{ matched: 1, cancelled: 1 }, 0]);
  });

  it.each<[RetriableOptions['retention'], string, string[]]>([
    [undefined, '23h', ['cancelled', 'completed', 'dead']],
    [undefined, '25h', ['dead']],
    [undefined, '1000d', ['dead']],
    [{ completed: 0 }, '0s', ['dead']],
    [{ dead: { age: '1h' } }, '2h', ['cancelled', 'completed']],
  ])('of %j leaves after %s: %j', async (retention, later, states) => {
    const Task = jobOf((ok) => ok || down(), MaxRetry(0));
    const { jobs, admin, tester } = await bootVirtual([Task], { retention });
    const [{ id }] = await jobs.enqueueMany(Task, [true, true, false]);
    await admin.cancel({ ids: [id] });
    await tester.drain();
    await tester.advance(later);
    expect((await admin.find()).jobs.map((job) => job.state).sort()).toEqual(states);
  });
});

describe('priority, delay and timeout', () => {
  const level = (n: number) => ({ priority: n, delay: `${n}m`, timeout: `${n}h` });

  it.each<[string, RetriableOptions['defaults'], JobOptions, EnqueueOptions, number[]]>([
    ['are 500, none and 30 minutes', {}, {}, {}, [500, 0, 1_800_000]],
    ['come from defaults', level(1), {}, {}, [1, 60_000, 3_600_000]],
    ['of @Job beat defaults', level(1), level(2), {}, [2, 120_000, 7_200_000]],
    ['of an enqueue beat @Job', level(1), level(2), level(3), [3, 180_000, 10_800_000]],
  ])('%s', async (_, defaults, declared, given, expected) => {
    const Task = jobOf((_, { signal }) => untilAborted(signal), Job(declared), MaxRetry(0));
    const { jobs, admin, tester } = await bootVirtual([Task], { defaults });
    const start = +tester.now;
    const { id } = await jobs.enqueue(Task, 0, given);
    const [{ at }] = await tester.drain();
    const { priority, finishedAt } = (await admin.get(id))!;
    expect([priority, +at - start, +finishedAt! - +at]).toEqual(expected);
  });

  it('timeout: false at enqueue lifts that of @Job', async () => {
    const Task = jobOf((_, { signal }) => untilAborted(signal), Job({ timeout: '1h' }), MaxRetry(0));
    const { jobs, tester } = await bootVirtual([Task]);
    const [, { id }] = [await jobs.enqueue(Task, 0, { timeout: false }), await jobs.enqueue(Task)];
    expect(await tester.advance('7d')).toMatchObject([{ id }]);
  });

  it('timeout: false lifts the default', async () => {
    const { admin } = await boot([jobOf(down, Job({ timeout: false }))], { defaults: { timeout: '1s' } });
    expect(admin.definitions()).toMatchObject([{ timeoutMs: Infinity }]);
  });
});

it('defaults.maxAge bounds the retries of a job that sets only their number', async () => {
  const Task = jobOf(down, MaxRetry(9));
  const { jobs, tester } = await bootVirtual([Task], { defaults: { maxAge: '150s', backoff: every('1m') } });
  await jobs.enqueue(Task);
  expect(await tester.drain()).toHaveLength(3);
});

it('a duration is milliseconds, or text with a unit', async () => {
  const Task = jobOf(down);
  const { jobs, tester } = await bootVirtual([Task]);
  for (const delay of [40, '250ms', '30s', '5m', '2h', '7d']) await jobs.enqueue(Task, 0, { delay });
  const waits = tester.enqueued().map(({ runAt }) => +runAt - +tester.now);
  expect(waits).toEqual([40, 250, 30_000, 300_000, 7_200_000, 604_800_000]);
});
