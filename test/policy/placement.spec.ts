import { describe, expect, it } from '@jest/globals';
import { setImmediate as nextTurn } from 'node:timers/promises';
import {
  AfterException,
  Backoff,
  Job,
  JobContext,
  MaxRetry,
  NonRetriableError,
  OnDead,
  OnSuccess,
  PayloadError,
  QueuedForRetry,
  QueueFullError,
  StoreUnavailableError,
  UnsupportedAdapterError,
} from 'nestjs-retriable';
import { z } from 'zod';
import { boot } from '../support/app.js';
import { latch, until } from '../support/wait.js';
import { bootVirtual, every, gaps, outcomes } from '../testing/support.js';

@Job({ pick: ['id'], aliases: ['OldEcho'] })
class Echo {
  perform(payload: { id: number; secret?: string }) {
    return payload;
  }
}

@Job()
@MaxRetry(2)
@Backoff(every('1m'))
class Flaky {
  perform(fatal: boolean) {
    throw fatal ? new NonRetriableError('never') : new Error('not now');
  }
}

describe('what is stored', () => {
  it('is only the picked keys, while performNow gets them all', async () => {
    const { jobs, tester } = await bootVirtual([Echo]);
    await jobs.enqueue(Echo, { id: 1, secret: 's' });
    expect(tester.enqueued(Echo).map((job) => job.payload)).toEqual([{ id: 1 }]);
    expect(await jobs.performNow(Echo, { id: 1, secret: 's' })).toEqual({ id: 1, secret: 's' });
  });

  it('still runs under an earlier name', async () => {
    const { tester, adapter } = await bootVirtual([Echo]);
    const old = { id: 'a', name: 'OldEcho', queue: 'default', priority: 1, delayMs: 0, payload: '{"id":2}' };
    await adapter.insert([old], {});
    tester.expectEnqueued(Echo);
    expect(await tester.drain()).toMatchObject([{ name: 'Echo', result: { id: 2 } }]);
  });
});

describe('performNow', () => {
  it.each([false, true])(
    'checks only the picked keys, and passes the rest (enqueueOnFailure: %p)',
    async (enqueueOnFailure) => {
      @Job({ pick: ['id'], schema: z.strictObject({ id: z.coerce.number(), loud: z.boolean().default(false) }) })
      class Strict {
        perform(payload: object) {
          return payload;
        }
      }
      const { jobs } = await bootVirtual([Strict]);
      const now = (payload: object) => jobs.performNow(Strict, payload, { enqueueOnFailure });
      expect(await now({ id: '1', loud: true, socket: now })).toEqual({ id: 1, loud: true, socket: now });
      expect(await now({ id: '1' })).toEqual({ id: 1, loud: false });
      await expect(now({ id: 'one', loud: true })).rejects.toThrow(PayloadError);
    },
  );

  it('calls the exception hooks but not @OnDead, on a run that knows it is the last', async () => {
    const heard: unknown[] = [];
    class Hooked extends Flaky {
      @AfterException() after({ job }: { job: JobContext }) {
        heard.push(job.isLastAttempt);
      }
      @OnDead() dead() {
        heard.push('dead');
      }
    }
    const { jobs } = await bootVirtual([Hooked]);
    await expect(jobs.performNow(Hooked, false)).rejects.toThrow('not now');
    expect(heard).toEqual([true]);
  });

  it('rejects with the error and stores nothing', async () => {
    const { jobs, tester } = await bootVirtual([Flaky]);
    await expect(jobs.performNow(Flaky, false)).rejects.toThrow('not now');
    await expect(jobs.performNow(Flaky, true, { enqueueOnFailure: true })).rejects.toThrow('never');
    expect(tester.enqueued()).toEqual([]);
  });

  it('with enqueueOnFailure stores nothing of a run that succeeds', async () => {
    const { jobs, admin } = await bootVirtual([Echo]);
    expect(await jobs.performNow(Echo, { id: 1 }, { enqueueOnFailure: true })).toEqual({ id: 1 });
    expect(await admin.count()).toBe(0);
  });

  it('with enqueueOnFailure counts as the first run of a stored job', async () => {
    const { jobs, tester } = await bootVirtual([Flaky]);
    expect(await jobs.performNow(Flaky, false, { enqueueOnFailure: true })).toBeInstanceOf(QueuedForRetry);
    expect(tester.expectEnqueued(Flaky, { delay: '1m' })).toMatchObject([{ errors: [{ message: 'not now' }] }]);
    const runs = await tester.drain();
    expect([runs.map((run) => run.attempt), gaps(runs)]).toEqual([[2, 3], [60_000]]);
  });
});

describe('a bounded pool', () => {
  it('runs at most `concurrency` jobs at once, and tells @OnSuccess of each', async () => {
    let [running, most] = [0, 0];
    const results: number[] = [];
    @Job()
    class Work {
      async perform(n: number) {
        most = Math.max(most, ++running);
        await nextTurn();
        running--;
        return n;
      }
      @OnSuccess() done(result: number) {
        results.push(result);
      }
    }
    const { jobs, tester } = await bootVirtual([Work], { worker: { concurrency: 3 } });
    await jobs.enqueueMany(Work, [1, 2, 3, 4, 5]);
    await tester.drain();
    expect([most, results]).toEqual([3, [1, 2, 3, 4, 5]]);
  });

  it('refuses work when it is full, and after it has closed', async () => {
    const { jobs, tester, app } = await bootVirtual([Echo], { maxPending: { default: 1 } });
    await jobs.enqueue(Echo, { id: 1 });
    await expect(jobs.enqueue(Echo, { id: 2 })).rejects.toThrow(QueueFullError);
    await tester.drain();
    await jobs.enqueue(Echo, { id: 3 });
    expect(outcomes(await tester.drain())).toEqual(['completed']);
    await app.close();
    await expect(jobs.enqueue(Echo, { id: 4 })).rejects.toThrow(StoreUnavailableError);
  });

  it('drains when it stops, and the policy sees that it is closing', async () => {
    const started = latch();
    @Job()
    @MaxRetry(({ job }) => !job.closing)
    class Work {
      async perform(_: unknown, job: JobContext) {
        started.open();
        await until(() => job.closing);
        throw new Error('cut short');
      }
    }
    const { jobs, worker, admin } = await boot([Work]);
    const { id } = await jobs.enqueue(Work);
    await started.opened;
    await worker.stop();
    expect(await admin.get(id)).toMatchObject({ state: 'dead', errors: [{ message: 'cut short' }] });
  });
});

it('boot fails on a backend that cannot retry', async () => {
  const booting = boot([Flaky], { adapter: 'inline:' });
  await expect(booting).rejects.toThrow(UnsupportedAdapterError);
  await expect(booting).rejects.toThrow(/Flaky.*retries/);
});
