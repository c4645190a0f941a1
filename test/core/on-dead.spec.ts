import { expect, it } from '@jest/globals';
import { Job, MaxRetry, OnDead, UnsupportedAdapterError, type JobFailure } from 'nestjs-retriable';
import type { Capability, ExchangeRequest } from 'nestjs-retriable/adapter';
import { SqliteAdapter } from 'nestjs-retriable/sqlite';
import { BUILT_IN_CAPABILITIES } from '../../src/adapter/capability.js';
import { boot } from '../support/app.js';
import { startProxy } from '../support/proxy.js';
import { describeStores } from '../support/stores.js';
import { latch, until } from '../support/wait.js';

@Job()
@MaxRetry(0)
class Doomed {
  mourned: unknown[] = [];
  beforeFailing = () => {};
  perform(_payload: string) {
    this.beforeFailing();
    throw new Error('down');
  }
  @OnDead() dead({ payload }: JobFailure) {
    this.mourned.push(payload);
  }
}

const hasCheckpoint = ({ outcomes }: ExchangeRequest) => outcomes.some(({ type }) => type === 'checkpoint');

describeStores(['sqlite', 'beanstalk', 'bullmq'], '@OnDead', (store) => {
  it('is called once, and the death is stored', async () => {
    const { app, jobs, admin } = await boot([Doomed], store.fresh());
    await jobs.enqueue(Doomed, 'a');
    await until(() => admin.count({ state: 'dead' }));
    expect(app.get(Doomed).mourned).toEqual(['a']);
  });
});

describeStores(['redis'], '@OnDead', (store) => {
  it('waits out an outage of the store, and is then called once', async () => {
    const options = store.fresh();
    const proxy = await startProxy(options.adapter);
    const producer = await boot([Doomed], { ...options, worker: false });
    const { app, worker } = await boot([Doomed], { ...options, adapter: proxy.url });
    const doomed = Object.assign(app.get(Doomed), { beforeFailing: () => proxy.cut() });
    try {
      const { id } = await producer.jobs.enqueue(Doomed, 'a');
      await until(() => !worker.status().connected);
      expect(doomed.mourned).toEqual([]);
      proxy.heal();
      await expect(producer.jobs.wait(id)).rejects.toMatchObject({ job: { state: 'dead', attempts: 1 } });
      expect(doomed.mourned).toEqual(['a']);
    } finally {
      await worker.stop();
      await proxy.close();
    }
  });
});

it('@OnDead sends no checkpoint to an adapter that declares no steps', async () => {
  class Stepless extends SqliteAdapter {
    override readonly capabilities = new Set<Capability>(BUILT_IN_CAPABILITIES.sqlite.filter((it) => it !== 'steps'));
    override exchange(request: ExchangeRequest) {
      return hasCheckpoint(request) ? Promise.reject(new UnsupportedAdapterError('No steps')) : super.exchange(request);
    }
  }
  const { app, jobs } = await boot([Doomed], { adapter: new Stepless('memory:'), worker: { shutdownTimeout: 0 } });
  await expect(jobs.wait((await jobs.enqueue(Doomed, 'a')).id, { timeout: '10s' })).rejects.toThrow('is dead');
  expect(app.get(Doomed).mourned).toEqual(['a']);
});

it('@OnDead is not called for a job that a shutdown hands back while the store is asked', async () => {
  const [asked, answer] = [latch(), latch()];
  class Slow extends SqliteAdapter {
    override async exchange(request: ExchangeRequest) {
      if (hasCheckpoint(request)) await (asked.open(), answer.opened);
      return super.exchange(request);
    }
  }
  const adapter = new Slow('memory:');
  const { app, jobs, admin, worker, logs } = await boot([Doomed], { adapter, worker: { shutdownTimeout: 0 } });
  const { id } = await jobs.enqueue(Doomed, 'a');
  await asked.opened;
  const stopped = worker.stop();
  await until(() => logs.join().includes('handed back'));
  answer.open();
  await stopped;
  await until(async () => (await admin.get(id))!.state === 'pending');
  expect(app.get(Doomed).mourned).toEqual([]);
});
