import { describe, expect, it } from '@jest/globals';
import Database from 'better-sqlite3';
import {
  Job,
  JobFailedError,
  JobNotFoundError,
  MaxRetry,
  PayloadError,
  QueueFullError,
  WaitTimeoutError,
} from 'nestjs-retriable';
import { SqliteAdapter } from 'nestjs-retriable/sqlite';
import { z } from 'zod';
import { boot } from '../support/app.js';
import { describeStores, FULL_STORES } from '../support/stores.js';
import { until } from '../support/wait.js';

@Job()
class Echo {
  seen: unknown[] = [];
  perform(payload?: unknown) {
    this.seen.push(payload);
    return payload;
  }
}

describeStores(FULL_STORES, 'JobClient', (store) => {
  it('passes rich payloads and results through unchanged', async () => {
    const payload = {
      at: new Date(5),
      big: 2n ** 70n,
      map: new Map([[1, new Set(['a'])]]),
      bytes: Buffer.from([0, 255]),
      none: undefined,
      nan: NaN,
      text: '\0\n\ud800😀',
    };
    const { jobs } = await boot([Echo], store.fresh());
    expect(await jobs.wait((await jobs.enqueue(Echo, payload)).id)).toEqual(payload);
  });

  it('runs jobs by priority, then in order, and delayed ones when due', async () => {
    const { app, jobs, worker } = await boot([Echo], { ...store.fresh(), worker: { concurrency: 1 } });
    await worker.stop();
    await jobs.enqueueMany(Echo, ['a', 'b', 'c']);
    await jobs.enqueue(Echo, 'urgent', { priority: 0 });
    await jobs.enqueue(Echo, 'past', { delay: '1h', runAt: new Date(0), priority: 900 });
    await jobs.enqueue(Echo, 'never', { runAt: '2099-01-01T00:00Z', priority: 0 });
    await worker.start();
    await until(() => app.get(Echo).seen.length === 5);
    const before = Date.now();
    await jobs.wait((await jobs.enqueue(Echo, 'later', { delay: '150ms' })).id);
    expect(Date.now() - before).toBeGreaterThanOrEqual(149);
    expect(app.get(Echo).seen).toEqual(['urgent', 'a', 'b', 'c', 'past', 'later']);
  });

  it('makes one job of an id that is sent twice', async () => {
    const { jobs, admin } = await boot([Echo], { ...store.fresh(), worker: false });
    const results = await Promise.all([jobs.enqueue(Echo, 1, { id: 'x' }), jobs.enqueue(Echo, 2, { id: 'x' })]);
    expect(results).toEqual([
      { id: 'x', duplicate: false },
      { id: 'x', duplicate: true },
    ]);
    expect((await jobs.enqueueMany(Echo, [3, 4], { ids: ['y', 'x'] })).map((it) => it.duplicate)).toEqual([
      false,
      true,
    ]);
    expect((await admin.get('x'))!.payload).toBe(1);
  });

  it('fails coalesced calls one by one, and enqueueMany as a whole', async () => {
    const { jobs, admin } = await boot([Echo], { ...store.fresh(), worker: false, maxPending: { small: 2 } });
    await expect(jobs.enqueueMany(Echo, [1, 2, 3], { queue: 'small' })).rejects.toThrow(QueueFullError);
    await expect(jobs.enqueueMany(Echo, [1, () => 2])).rejects.toThrow('payloads[1]: payload is a function');
    const results = await Promise.allSettled(
      ['small', 'small', 'small', 'other'].map((queue) => jobs.enqueue(Echo, 1, { queue })),
    );
    expect(results.filter(({ status }) => status === 'rejected')).toHaveLength(1);
    expect(await admin.count({ state: 'pending' })).toBe(3);
  });

  it('waits for a job of another process, and never hangs on one that has ended', async () => {
    const options = store.fresh();
    const { jobs, admin } = await boot([Echo], { ...options, worker: false });
    const [first, second] = await jobs.enqueueMany(Echo, ['done', 'dropped']);
    await expect(jobs.wait(first.id, { timeout: 20 })).rejects.toThrow(WaitTimeoutError);
    await expect(jobs.wait(first.id, { signal: AbortSignal.timeout(5) })).rejects.toMatchObject({
      name: 'TimeoutError',
    });
    await admin.cancel({ ids: [second.id] });
    const waiting = jobs.wait(first.id);
    await boot([Echo], options);
    expect([await waiting, await jobs.wait(first.id)]).toEqual(['done', 'done']);
    await expect(jobs.wait(second.id)).rejects.toThrow(JobFailedError);
    await admin.delete({ ids: [first.id] });
    await expect(jobs.wait(first.id)).rejects.toThrow(JobNotFoundError);
    await expect(jobs.wait('nothing')).rejects.toThrow(JobNotFoundError);
  });

  it('prunes finished jobs by the retention rule', async () => {
    const { jobs, admin, app } = await boot([Echo], { ...store.fresh(), retention: { completed: { count: 3 } } });
    await jobs.enqueueMany(
      Echo,
      Array.from({ length: 20 }, (_, i) => i),
    );
    await until(async () => app.get(Echo).seen.length === 20 && (await admin.count({})) === 3);
    expect(await admin.count({ state: 'completed' })).toBe(3);
  });

  it('deletes on success with completed: 0, and still answers a local wait', async () => {
    const { jobs, admin } = await boot([Echo], { ...store.fresh(), retention: { completed: 0 } });
    const { id } = await jobs.enqueue(Echo, 'gone', { delay: 50 });
    expect(await jobs.wait(id)).toBe('gone');
    expect(await admin.get(id)).toBeUndefined();
  });
});

describe('JobClient', () => {
  it("stores a schema's input, and gives perform its output", async () => {
    @Job({ schema: z.object({ n: z.string().transform(async (text) => Number(text)) }) })
    class Parsed extends Echo {}
    const { jobs, admin } = await boot([Parsed]);
    const [{ id }] = await jobs.enqueueMany(Parsed, [{ n: '4' }]);
    expect(await jobs.wait(id)).toEqual({ n: 4 });
    expect((await admin.get(id))!.payload).toEqual({ n: '4' });
    await expect(jobs.enqueue(Parsed, { n: 4 })).rejects.toThrow(/fails its schema. payload.n: /);
  });

  it("commits and rolls back enqueues with the app's synchronous SQLite transaction", async () => {
    @Job({ schema: z.string() })
    class Checked extends Echo {}
    const database = new Database(':memory:');
    const { jobs, admin } = await boot([Checked], { adapter: new SqliteAdapter({ database }), worker: false });
    const enqueues: Promise<unknown>[] = [];
    const order = database.transaction((id: string) => {
      const options = { transaction: database };
      enqueues.push(jobs.enqueue(Checked, id, options), jobs.enqueueMany(Checked, [id], options));
      if (id === 'bad') throw new Error('declined');
    });
    order('good');
    expect(() => order('bad')).toThrow('declined');
    await Promise.all(enqueues);
    expect((await admin.find()).jobs.map(({ payload }) => payload)).toEqual(['good', 'good']);
  });

  it('stores nothing for a synchronous transaction that ended while an async schema was asked', async () => {
    @Job({ schema: z.string().refine(async () => true) })
    class Checked extends Echo {}
    const database = new Database(':memory:');
    const { jobs, admin } = await boot([Checked], { adapter: new SqliteAdapter({ database }), worker: false });
    database.exec('BEGIN');
    const enqueued = jobs.enqueue(Checked, 'bad', { transaction: database });
    database.exec('ROLLBACK');
    await expect(enqueued).rejects.toThrow(/transaction/);
    expect(await admin.count()).toBe(0);
  });

  it('completes a job whose result cannot be stored, once, and says so', async () => {
    @Job()
    @MaxRetry(3)
    class Leaky {
      perform() {
        return { socket() {} };
      }
    }
    const { jobs, admin } = await boot([Leaky]);
    const { id } = await jobs.enqueue(Leaky);
    await expect(jobs.wait(id)).rejects.toThrow(
      'succeeded, but its result was not stored: result.socket is a function',
    );
    expect(await admin.get(id)).toMatchObject({ state: 'completed', attempts: 1 });
  });

  it('says what to change in a bad call, and stores nothing', async () => {
    @Job()
    class Stray extends Echo {}
    const { jobs, admin } = await boot([Echo], { maxPayloadBytes: 100 });
    await expect(jobs.enqueue(Stray)).rejects.toThrow('Stray is not a provider');
    await expect(jobs.enqueue('Ecko')).rejects.toThrow(/give its queue. Did you mean "Echo"/);
    await expect(jobs.enqueue(Echo, 'x'.repeat(200))).rejects.toThrow(PayloadError);
    await expect(jobs.enqueue(Echo, 1, { dealy: 5 } as never)).rejects.toThrow('Did you mean "delay"?');
    await expect(jobs.enqueue(Echo, 1, { runAt: '01/02/2027' })).rejects.toThrow('time zone');
    await expect(jobs.enqueue(Echo, 1, { runAt: new Date(NaN) })).rejects.toThrow('runAt');
    await expect(jobs.enqueue(Echo, 1, { backoff: (() => 1) as never })).rejects.toThrow('backoff');
    await expect(jobs.enqueueMany(Echo, [1, 2], { unique: 'k' })).rejects.toThrow('@Job({ unique })');
    await expect(jobs.enqueueMany(Echo, Array.from({ length: 100_001 }))).rejects.toThrow('at most 100000');
    expect(await admin.count({})).toBe(0);
  });
});
