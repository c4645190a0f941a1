import { expect, it } from '@jest/globals';
import { BeanstalkAdapter } from 'nestjs-retriable/beanstalk';
import { boot } from '../support/app.js';
import { jobOf } from '../support/job-of.js';
import { startProxy } from '../support/proxy.js';
import { describeWith } from '../support/stores.js';
import { until } from '../support/wait.js';
import { independent, ownServer } from './support.js';

describeWith(['beanstalkd'], 'the pool of a beanstalkd server', () => {
  it('grows to poolSize under enqueues that overlap, and no further', async () => {
    const server = await ownServer();
    const Task = jobOf(() => 1);
    const adapter = new BeanstalkAdapter({ url: server.url, poolSize: 3 });
    const { jobs } = await boot([Task], { adapter, worker: false });
    const client = await independent(server, 'default');
    async function producersAfterBurst() {
      await Promise.all(Array.from({ length: 8 }, () => jobs.enqueueMany(Task, [1])));
      return Number((await client.server())['current-producers']);
    }
    await until(async () => (await producersAfterBurst()) >= 3);
    for (let burst = 0; burst < 10; burst++) expect(await producersAfterBurst()).toBe(3);
  });

  it('gives up on a silent server after BEANSTALKD_TIMEOUT_SECONDS', async () => {
    const proxy = await startProxy((await ownServer()).url);
    proxy.stall();
    Object.assign(process.env, { BEANSTALKD_URLS: new URL(proxy.url).host, BEANSTALKD_TIMEOUT_SECONDS: '1' });
    try {
      await expect(boot([], { adapter: BeanstalkAdapter.fromEnv() })).rejects.toThrow(/did not answer within 1000 ms/);
    } finally {
      await proxy.close();
    }
  });
});
