import { expect, it } from '@jest/globals';
import type { Notice } from 'nestjs-retriable/adapter';
import { encodeExchange } from '../../src/adapter/postgres/exchange-codec.js';
import { describeWith } from '../support/stores.js';
import { until } from '../support/wait.js';
import { done, labels, newJob, useServer } from './rig.js';

const many = (prefix: string, count: number, fields = {}) =>
  Array.from({ length: count }, (_, index) => newJob({ id: `${prefix}${index}`, ...fields }));

describeWith(['initdb'], 'PostgreSQL under strain', () => {
  const rig = useServer(['-c', 'autovacuum=off']);

  it('keeps its jobs, and listens and shows presence again, after the server crashes', async () => {
    const adapter = await rig.open();
    const notices: Notice[] = [];
    await adapter.subscribe((notice) => notices.push(notice));
    await adapter.insert([newJob('held'), newJob('waiting')], {});
    const worker = await rig.worker(adapter);
    const [held] = await worker.take(1);

    await rig.server.stop('SIGQUIT');
    await expect(adapter.insert([newJob('refused')], {})).rejects.toMatchObject({ name: 'StoreUnavailableError' });
    await rig.server.start();
    await until(() => notices.some(({ type }) => type === 'revoked'));

    await rig.age(10_000);
    const judge = await rig.worker(await rig.open());
    await judge.beat({ judge: true });
    await worker.settle(done(held));
    await judge.gets(['waiting']);
    await adapter.insert([newJob({ id: 'news', queue: 'other' })], {});
    await until(() => notices.some((notice) => notice.type === 'ready' && notice.queues?.includes('other')));
  });

  it('takes a reply that came while the event loop was blocked past the deadline', async () => {
    const adapter = await rig.open();
    const inserted = adapter.insert([newJob('a')], {});
    await new Promise((resolve) => process.nextTick(resolve));
    await new Promise((resolve) => process.nextTick(resolve));
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 4_100);
    expect(await inserted).toEqual([{ id: 'a', duplicate: false }]);
  });

  it('lets no client that has stopped reading a long reply hold the gates', async () => {
    const adapter = await rig.open();
    const worker = await rig.worker(adapter);
    // A long payload would be left out of the reply.
    await adapter.insert(many('big', 16, { key: 'k', meta: JSON.stringify('x'.repeat(1_000_000)) }), {});
    const wants = [{ queue: 'default', slots: 20, ahead: 0 }];
    const request = { worker: worker.info.id, claim: 99, outcomes: [], wants, names: ['Mail'], limits: new Map() };
    const stuck = await rig.client();
    rig.defer(() => stuck.connection.stream.destroy());
    stuck.connection.stream.pause();
    stuck
      .query(`call ${rig.namespace}.run('exchange', $1, '', '', null)`, [encodeExchange(request, wants)])
      .catch(() => {});

    await until(async () => (await adapter.tally({ state: 'running' })).length > 0);
    await adapter.insert([newJob({ id: 'next', key: 'other' })], {});
    await worker.gets(['next']);
  });

  it('reads no whole table or index with plans that were made when the table was empty', async () => {
    const adapter = await rig.open({ poolSize: 1 });
    const worker = await rig.worker(adapter, { limits: { Mail: { concurrency: 1 } } });
    await rig.sql(`vacuum analyze ${rig.namespace}.jobs`);
    const round = async (prefix: string) => {
      await adapter.insert([...many(`${prefix}p`, 3), ...many(`${prefix}g`, 2, { key: prefix })], {});
      const [first, ...rest] = await worker.take(4);
      await worker.settle({ ...done(first), keep: true, result: '1' }, ...rest.map(done));
      await worker.settle(...(await worker.take(1)).map(done));
      await worker.beat();
    };
    await round('a');
    await adapter.insert(many('later', 5_000, { delayMs: 3_600_000 }), {});
    await adapter.insert(many('foreign', 5_000, { name: 'Unknown' }), {});
    await adapter.insert(many('shut', 5_000, { name: 'Unknown', key: 'k' }), {});
    await round('b');

    // A session reports its counts as it ends.
    await adapter.close();
    const counts = await until(async () => {
      const [row] = await rig.sql(`select n_tup_del, seq_tup_read + (
          select sum(idx_tup_read) from pg_stat_user_indexes where relid = jobs.relid) as read
        from pg_stat_user_tables jobs where relid = '${rig.namespace}.jobs'::regclass`);
      return Number(row.n_tup_del) === 8 && row;
    });
    expect(Number(counts.read)).toBeLessThan(1_000);
  });

  it('skips dead index entries beside an old transaction, and still finds what appears among them', async () => {
    const adapter = await rig.open();
    const worker = await rig.worker(adapter);
    await (await rig.client()).query('begin; select txid_current()');
    // Long names make for many index pages.
    const queue = 'q'.repeat(200);
    await adapter.insert(many('j', 40_001, { queue }), {});
    const [oldest] = await worker.take(1, queue);
    for (let round = 0; round < 40; round++) {
      await worker.settle(...(await worker.take(1_000, queue)).map((job) => ({ ...done(job), keep: true })));
    }
    const resting = await until(async () => (await worker.exchange([], [{ queue, slots: 1, ahead: 0 }])).nextDueMs);
    expect(resting).toBeLessThanOrEqual(5_000);

    await adapter.insert([newJob({ id: 'urgent', queue, priority: 1 })], {});
    const [urgent] = await worker.take(1, queue);
    expect(labels([urgent])).toEqual(['urgent']);

    const retention = { completed: { count: 3 }, cancelled: {}, dead: {} };
    for (let more = true; more;) {
      const reply = await worker.beat({ retention });
      expect(reply.held.map(({ id }) => id).sort()).toEqual([oldest.id, urgent.id]);
      more = reply.more;
    }
    expect(await adapter.tally({ state: 'completed' })).toMatchObject([{ count: 3 }]);
  });

  it('pages through more pending jobs than it sorts at once', async () => {
    const adapter = await rig.open();
    await adapter.insert([...many('a', 60_000), newJob({ id: 'z', name: 'Report' })], {});
    const first = await adapter.query({ state: 'pending', names: ['Report'] }, 10);
    expect(first.jobs).toEqual([]);
    const second = await adapter.query({ state: 'pending', names: ['Report'] }, 10, first.cursor);
    expect([labels(second.jobs), second.cursor]).toEqual([['z'], undefined]);
  });
});
