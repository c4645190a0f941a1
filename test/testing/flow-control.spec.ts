import { describe, expect, it } from '@jest/globals';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Backoff, Job, JobContext, JobLimit, MaxRetry, Recurring } from 'nestjs-retriable';
import type { JobTester } from 'nestjs-retriable/testing';
import { z } from 'zod';
import { jobOf } from '../support/job-of.js';
import { bootVirtual, every, gaps, outcomes, untilAborted } from './support.js';

describe('on virtual time', () => {
  it("a key's concurrency holds while other keys run beside it", async () => {
    const running = { a: 0, b: 0 };
    const most = { a: 0, b: 0, all: 0 };
    @Job()
    @JobLimit({ key: (key) => key, concurrency: 2 })
    class Limited {
      async perform(key: 'a' | 'b') {
        most[key] = Math.max(most[key], ++running[key]);
        most.all = Math.max(most.all, running.a + running.b);
        await nextTurn();
        running[key]--;
      }
    }
    const { jobs, tester } = await bootVirtual([Limited]);
    await jobs.enqueueMany(Limited, ['a', 'a', 'a', 'a', 'a', 'b', 'b', 'b']);
    expect(await tester.drain()).toHaveLength(8);
    expect(most).toEqual({ a: 2, b: 2, all: 4 });
  });

  it('a rate limit spaces runs', async () => {
    @Job()
    @JobLimit({ rate: { max: 2, per: '1h' } })
    class Rated {
      perform() {}
    }
    const { jobs, tester } = await bootVirtual([Rated]);
    await jobs.enqueueMany(Rated, Array(5).fill(undefined));
    const runs = await tester.drain();
    expect(gaps(runs).map((ms) => Math.floor(ms / 3_600_000))).toEqual([0, 1, 0, 1]);
    expect(tester.now).toEqual(runs[4].at);
  });

  it('a breaker probes an endpoint that is down for a minute, and then lets 500 jobs through', async () => {
    let tester!: JobTester;
    @Job()
    @JobLimit({ breaker: { failures: 5, cooldown: '10s' } })
    class Call {
      perform(upAt: number) {
        if (+tester.now < upAt) throw new Error('down');
      }
    }
    const booted = await bootVirtual([Call]);
    ({ tester } = booted);
    const start = +tester.now;
    await booted.jobs.enqueueMany(Call, Array(500).fill(start + 60_000));
    const runs = await tester.drain();
    const failedAt = runs.filter((run) => run.error).map((run) => (+run.at - start) / 1000);
    expect(failedAt.filter((seconds) => seconds > 0)).toEqual([10, 30]);
    expect(failedAt.length).toBeLessThan(25);
    expect(runs.length - failedAt.length).toBe(500);
  });

  it("keys come from the schema's output, and the unique key of an enqueue beats that of @Job", async () => {
    const schema = z.string().toLowerCase();
    const Task = jobOf(() => 1, Job({ schema, unique: String }), JobLimit({ key: String, concurrency: 1 }));
    const { jobs, tester } = await bootVirtual([Task]);
    await jobs.enqueue(Task, 'ACME');
    await jobs.enqueue(Task, 'Acme', { unique: 'own' });
    expect(tester.enqueued()).toMatchObject([
      { key: 'acme', unique: 'acme' },
      { key: 'acme', unique: 'own' },
    ]);
  });

  it("a breaker's cooldown stops at maxCooldown", async () => {
    const breaker = { failures: 1, cooldown: '1m', maxCooldown: '3m' };
    const Task = jobOf(() => Promise.reject(new Error()), MaxRetry(4), JobLimit({ breaker }));
    const { jobs, tester } = await bootVirtual([Task]);
    await jobs.enqueue(Task);
    expect(gaps(await tester.drain()).map((ms) => ms / 60_000)).toEqual([1, 2, 3, 3]);
  });

  it('a run that has timed out begins no further step', async () => {
    const calls: string[] = [];
    const Task = jobOf(async (_, { signal, step }) => {
      await step('first', () => (calls.push('first'), untilAborted(signal).catch(() => 'late')));
      await step('second', () => calls.push('second'));
    }, MaxRetry(0));
    const { jobs, tester } = await bootVirtual([Task]);
    await jobs.enqueue(Task);
    expect([outcomes(await tester.drain()), calls]).toEqual([['dead'], ['first']]);
  });

  it('a unique key is held through retries, and steps are not repeated', async () => {
    let charges = 0;
    @Job({ unique: (order) => order })
    @Backoff(every('1h'))
    class Order {
      async perform(_: string, job: JobContext) {
        const receipt = await job.step('charge', () => ++charges);
        if (job.attempt < 3) throw new Error('mail is down');
        return receipt;
      }
    }
    const { jobs, tester } = await bootVirtual([Order]);
    await jobs.enqueue(Order, 'o1');
    await tester.advance('1h');
    expect(await jobs.enqueue(Order, 'o1')).toMatchObject({ duplicate: true });
    expect(await tester.drain()).toMatchObject([{ attempt: 3, result: 1 }]);
    expect(await jobs.enqueue(Order, 'o1')).toMatchObject({ duplicate: false });
  });
});

describe('a recurring job', () => {
  @Job()
  @Recurring('30 2 * * *', { timeZone: 'Europe/Berlin', payload: 'nightly' })
  class Nightly {
    perform(label: string) {
      return label;
    }
  }

  it.each([
    ['2030-03-30', ['03-30T01:30', '03-31T01:00', '04-01T00:30']],
    ['2030-10-26', ['10-26T00:30', '10-27T00:30', '10-28T01:30']],
  ])('runs once each night across the clock change after %s', async (day, times) => {
    const { tester } = await bootVirtual([Nightly], {}, { now: new Date(day) });
    const runs = await tester.advance('3d');
    expect(runs.map((run) => run.at.toISOString().slice(5, 16))).toEqual(times);
  });

  it('is not fired by drain, and the ticks that drain jumps over become one', async () => {
    const { jobs, tester } = await bootVirtual([Nightly]);
    await jobs.enqueue(Nightly, 'by hand', { delay: '5d' });
    expect(await tester.drain()).toMatchObject([{ payload: 'by hand' }]);
    expect(await tester.advance(0)).toMatchObject([{ payload: 'nightly' }]);
  });

  it('is fired by advance in immediate mode too', async () => {
    const { tester } = await bootVirtual([Nightly], {}, { immediate: true });
    expect(outcomes(await tester.advance('2d'))).toEqual(['completed', 'completed']);
  });
});
