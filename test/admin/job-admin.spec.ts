import { once } from 'node:events';
import { describe, expect, it } from '@jest/globals';
import {
  ConfigurationError,
  Job,
  JobLimit,
  Recurring,
  UnsupportedAdapterError,
  type JobContext,
  type JobFilter,
} from 'nestjs-retriable';
import { describeStores, FULL_STORES } from '../support/stores.js';
import { until } from '../support/wait.js';
import { boot, Deliver, failing, SendMail, Upstream } from './support.js';

@Job()
class Endless {
  aborted = false;

  async perform(_: unknown, job: JobContext) {
    await once(job.signal, 'abort');
    this.aborted = true;
  }
}

@Job()
@JobLimit({ key: (call: any) => call.customer, breaker: { failures: 1, cooldown: '1h' } })
class Guarded extends Deliver {
  constructor(upstream: Upstream) {
    super(upstream);
  }
}

@Job()
@Recurring('0 0 1 1 *', { timeZone: 'UTC' })
class Yearly {
  perform() {}
}

describeStores(FULL_STORES, 'JobAdmin', (store) => {
  it('gets a job with its payload, result and errors, or nothing', async () => {
    const { admin, jobs, kill } = await boot(store.fresh());
    const [dead] = await kill([{ fails: 'Down' }]);
    const { id } = await jobs.enqueue(Deliver, { tags: new Set(['a']) });
    await jobs.wait(id);

    expect(await admin.get(id)).toMatchObject({ name: 'Deliver', state: 'completed', result: 'ok', attempts: 1 });
    expect([...(await admin.get<any>(id))!.payload.tags]).toEqual(['a']);
    expect((await admin.get(dead))!.errors).toMatchObject([{ message: 'Down', reason: expect.any(String) }]);
    expect(await admin.get('missing')).toBeUndefined();
  });

  it('pages through every state in full pages, with no cursor on the last', async () => {
    const { admin, jobs, kill } = await boot(store.fresh());
    const dead = await kill(failing(7));
    const pending = await jobs.enqueueMany(Deliver, failing(5), { delay: '1h' });
    const ids = [...dead, ...pending.map(({ id }) => id)];

    for (const filter of [{}, { ids: ['missing', ...ids, ids[0]] }]) {
      const pages: string[][] = [];
      let cursor: string | undefined;
      do {
        const page = await admin.find(filter, { limit: 4, cursor });
        pages.push(page.jobs.map(({ id }) => id));
        cursor = page.cursor;
      } while (cursor);
      expect(pages.map((page) => page.length)).toEqual([4, 4, 4]);
      expect(pages.flat().sort()).toEqual(ids.toSorted());
    }
  });

  it('ends a search at its time limit, and goes on from the cursor', async () => {
    const { admin, kill } = await boot(store.fresh());
    const dead = await kill(failing(2));

    let page = await admin.find({}, { timeLimit: 0 });
    expect(page).toEqual({ jobs: [], cursor: expect.any(String) });
    page = await admin.find({}, { cursor: page.cursor });
    expect(page.jobs.map(({ id }) => id).sort()).toEqual(dead.toSorted());
  });

  it('applies each condition alike to find and count, with or without ids', async () => {
    const { admin, jobs, kill } = await boot(store.fresh(), [Guarded]);
    const [a] = await kill([{ fails: '100% full_up' }], { batch: 'one' });
    const [b] = await kill([{ fails: 'Mailbox FULL' }], { batch: 'two' }, SendMail);
    const [c] = await kill([{ fails: 'Refused', customer: 42 }], {}, Guarded);
    const { id: d } = await jobs.enqueue(Deliver, {}, { delay: '1h' });
    const { group } = (await admin.get(b))!;

    const cases: [JobFilter, string[]][] = [
      [{ name: Deliver }, [a, d]],
      [{ name: ['OldDeliver', SendMail] }, [a, b, d]],
      [{ queue: 'mail' }, [b]],
      [{ state: 'pending' }, [d]],
      [{ state: 'dead', queue: ['default', 'other'] }, [a, c]],
      [{ batch: ['one', 'two'] }, [a, b]],
      [{ key: 42 }, [c]],
      [{ group }, [b]],
      [{ error: 'Full' }, [a, b]],
      [{ error: '%' }, [a]],
      [{ error: '', queue: undefined }, [a, b, c, d]],
      [{ from: '1h' }, [a, b, c, d]],
      [{ to: '1h' }, []],
      [{ name: [] }, []],
    ];
    for (const [conditions, expected] of cases) {
      for (const filter of [conditions, { ...conditions, ids: [a, b, c, d] }]) {
        const found = (await admin.find(filter)).jobs.map(({ id }) => id).sort();
        const count = await admin.count(filter);
        expect({ filter, found, count }).toEqual({ filter, found: expected.toSorted(), count: expected.length });
      }
    }
  });

  it('covers jobs that were stored under an alias', async () => {
    const options = store.fresh();
    const { admin } = await boot({ ...options, worker: false });
    const oldBuild = await boot({ ...options, worker: false }, [], []);
    await oldBuild.jobs.enqueue('OldDeliver', {}, { queue: 'default' });

    expect(await oldBuild.admin.count({ name: 'Deliver' })).toBe(0);
    expect(await admin.count({ name: Deliver })).toBe(1);
  });

  it('groups errors that differ only in ids and numbers, largest group first', async () => {
    const { admin, kill } = await boot(store.fresh());
    const [odd] = await kill([{ fails: 'Card declined' }]);
    await kill(failing(3));
    const mails = await kill(failing(2), {}, SendMail);

    const groups = await admin.failures();
    expect(groups).toMatchObject([
      { error: 'Error: Order # timed out', count: 5, names: ['Deliver', 'SendMail'], queues: ['default', 'mail'] },
      { error: 'Error: Card declined', count: 1, sample: { id: odd } },
    ]);
    expect(+groups[0].firstAt).toBeLessThan(+groups[0].lastAt);
    expect(await admin.count({ group: groups[0].group })).toBe(5);
    expect(await admin.failures({}, { limit: 1 })).toMatchObject([{ count: 5 }]);
    expect(await admin.failures({ queue: 'mail' })).toMatchObject([{ count: 2, sample: { name: 'SendMail' } }]);
    expect(await admin.failures({ ids: [odd, ...mails] })).toMatchObject([{ count: 2 }, { count: 1 }]);
  });

  it('replays the group of one HTTP status and leaves that of another', async () => {
    const { admin, kill } = await boot(store.fresh());
    await kill(failing(5, (n) => `Order ${n} failed with status code ${n < 3 ? 503 : 404}`));

    const [{ group, error }] = await admin.failures();
    expect(error).toBe('Error: Order # failed with status code 503');
    expect(await admin.replay({ group })).toEqual({ matched: 3, replayed: 3 });
  });

  it('cancels pending and running jobs, and aborts the run', async () => {
    const { app, admin, jobs, kill, reach } = await boot(store.fresh(), [Endless]);
    await kill(failing(1));
    await jobs.enqueue(Deliver, {}, { delay: '1h' });
    await jobs.enqueue(Endless, {});
    await reach({ state: 'running' }, 1);

    expect(await admin.cancel({ all: true }, { dryRun: true })).toEqual({ matched: 2, cancelled: 0 });
    expect(await admin.cancel({ all: true })).toEqual({ matched: 2, cancelled: 2 });
    await until(() => app.get(Endless).aborted);
    expect((await admin.stats()).totals).toMatchObject({ cancelled: 2, dead: 1, pending: 0, running: 0 });
  });

  it('hastens each waiting job once, though it fails and waits again during the call', async () => {
    const { admin, jobs, upstream, reach } = await boot(store.fresh());
    await jobs.enqueueMany(Deliver, failing(700), { delay: '1h', maxRetry: 9, backoff: { delay: '2h' } });

    expect(await admin.runNow({ name: Deliver })).toEqual({ matched: 700, hastened: 700 });
    await until(() => upstream.runs >= 700);
    await reach({ state: 'pending', error: 'timed out' }, 700);
    expect(upstream.runs).toBe(700);
  });

  it('deletes only the matching jobs, in every state', async () => {
    const { admin, jobs, kill } = await boot(store.fresh());
    await kill(failing(110), { batch: 'old' });
    await jobs.enqueueMany(Deliver, failing(110), { batch: 'old', delay: '1h' });
    const [kept] = await kill(failing(1));

    expect(await admin.delete({ ids: [] })).toEqual({ matched: 0, deleted: 0 });
    expect(await admin.delete({ batch: 'old' })).toEqual({ matched: 220, deleted: 220 });
    expect((await admin.find()).jobs.map(({ id }) => id)).toEqual([kept]);
  });

  it('holds a queue to its limit until that is lifted', async () => {
    const { admin, jobs, reach } = await boot(store.fresh());
    await admin.limit('mail', { rate: { max: 2, per: '1h' } });
    await admin.limit('mail', { concurrency: 1 });
    await jobs.enqueueMany(SendMail, [{}, {}, {}, {}]);
    await reach({ state: 'completed' }, 2);
    expect((await admin.stats()).queues[1]).toMatchObject({
      due: 2,
      concurrency: 1,
      rate: { max: 2, perMs: 3_600_000 },
    });

    await admin.limit('mail', { rate: null });
    await reach({ state: 'completed' }, 4);
  });

  it('describes queues, workers, unknown jobs, breakers, schedules and throughput', async () => {
    const { admin, jobs, kill } = await boot(store.fresh(), [Guarded, Yearly]);
    await kill([{ fails: 'Refused', customer: 'acme' }], {}, Guarded);
    await admin.pause('mail');
    await jobs.enqueue(SendMail, {});
    await jobs.enqueue(SendMail, {}, { delay: '1h' });
    await jobs.enqueue('Stranger', {}, { queue: 'default' });
    await until(async () => (await admin.stats()).throughput.length > 0);

    const stats = await admin.stats();
    expect(stats).toMatchObject({
      totals: { pending: 3, due: 2, dead: 1 },
      queues: [
        { queue: 'default', pending: 1, due: 1, dead: 1, paused: false },
        { queue: 'mail', pending: 2, due: 1, paused: true },
      ],
      unserved: [{ name: 'Stranger', queue: 'default', due: 1 }],
      workers: [{ pid: process.pid, running: 0 }],
      limits: [{ name: 'Guarded', breaker: { failures: 1 } }],
      breakers: [{ name: 'Guarded', key: 'acme', failures: 1 }],
      schedules: [{ name: 'Yearly', nextAt: new Date(Date.UTC(stats.now.getUTCFullYear() + 1, 0, 1)) }],
      throughput: [{ queue: 'default', completed: 0, failed: 1 }],
    });
    await until(async () => (await admin.stats()).totals.oldestDueMs > 0);
  });
});

describe('JobAdmin, given bad input', () => {
  it.each<[unknown, RegExp]>([
    [undefined, /is empty.*all: true/],
    [{}, /is empty.*all: true/],
    [{ name: undefined, queue: undefined }, /is empty.*all: true/],
    [{ all: false }, /is empty.*all: true/],
    [{ error: '' }, /is empty/],
    [{ name: 'Deliver', batch: '' }, /batch is empty/],
    [{ queu: 'mail' }, /Did you mean "queue"/],
    [{ state: 'failed' }, /state must be one of/],
    [{ name: class Stranger {} }, /Stranger is not a job/],
    [{ from: '01/03/2027' }, /the year first/],
    [{ from: '2027-01-04', to: '2027-01-03' }, /later than/],
    [{ group: 'abc' }, /16 hex digits/],
  ])('changes nothing for the filter %j', async (filter, message) => {
    const { admin, jobs } = await boot({ adapter: 'memory:', worker: false });
    await jobs.enqueue(Deliver, {});
    for (const call of ['replay', 'cancel', 'runNow', 'delete'] as const) {
      await expect(admin[call](filter as JobFilter)).rejects.toThrow(message);
    }
    expect(await admin.count({ state: 'pending' })).toBe(1);
  });

  it('refuses a state that the call cannot change, and options that are wrong', async () => {
    const { admin } = await boot({ adapter: 'memory:', worker: false });
    await expect(admin.replay({ state: 'running' })).rejects.toThrow(/'dead', 'completed', 'cancelled'/);
    await expect(admin.cancel({ state: 'dead' })).rejects.toThrow(/'pending', 'running'/);
    await expect(admin.delete({ all: true }, { dryrun: true } as object)).rejects.toThrow(/Did you mean "dryRun"/);
    await expect(admin.find({}, { cursor: 'nonsense' })).rejects.toThrow(/cursor of an earlier page/);
    await expect(admin.limit('mail', {})).rejects.toThrow(ConfigurationError);
  });

  it('lists the jobs that the app defines', async () => {
    const { admin } = await boot({ adapter: 'memory:', worker: false });
    expect(admin.definitions()).toMatchObject([
      { name: 'Deliver', queue: 'default' },
      { name: 'SendMail', queue: 'mail' },
    ]);
  });
});

describeStores(['beanstalk', 'bullmq'], 'JobAdmin', (store) => {
  it('counts and replays dead jobs once, and refuses what the broker cannot do', async () => {
    const { admin, kill, upstream, reach } = await boot(store.fresh());
    await kill(failing(130));
    expect(await admin.stats()).toMatchObject({ totals: { dead: 130 }, workers: [], unserved: [] });
    await expect(admin.limit('default', { concurrency: 1 })).rejects.toThrow(UnsupportedAdapterError);

    expect(await admin.replay({ all: true }, { dryRun: true })).toEqual({ matched: 130, replayed: 0 });
    expect(await admin.replay({ all: true })).toEqual({ matched: 130, replayed: 130 });
    await reach({ state: 'dead' }, 130);
    expect(upstream.runs).toBe(260);
  });
});
