import { expect, it, jest } from '@jest/globals';
import { JobAdapter } from 'nestjs-retriable/adapter';
import { boot } from '../support/app.js';
import { jobOf } from '../support/job-of.js';
import { describeStores, FULL_STORES } from '../support/stores.js';
import { until } from '../support/wait.js';

describeStores(FULL_STORES, 'an idle worker', (store) => {
  it.each([
    ['a small job', 10, 10],
    ['a large job', 10, 900_000],
    ['a job in a queue with very many slots', 2_500, 10],
  ])('leaves the store alone after %s', async (_, concurrency, length) => {
    const Task = jobOf(() => {});
    const { app, jobs } = await boot([Task], { ...store.fresh(), worker: { concurrency } });
    await jobs.wait((await jobs.enqueue(Task, 'x'.repeat(length))).id);
    const adapter = app.get(JobAdapter);
    const [exchange, heartbeat] = [jest.spyOn(adapter, 'exchange'), jest.spyOn(adapter, 'heartbeat')];
    await until(() => heartbeat.mock.calls.length >= 2);
    expect(exchange.mock.calls.length).toBeLessThan(10);
  });
});
