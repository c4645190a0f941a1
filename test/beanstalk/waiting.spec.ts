import { expect, it } from '@jest/globals';
import { Job } from 'nestjs-retriable';
import { BeanstalkAdapter } from 'nestjs-retriable/beanstalk';
import { boot } from '../support/app.js';
import { jobOf } from '../support/job-of.js';
import { describeWith } from '../support/stores.js';
import { latch, until } from '../support/wait.js';
import { echo, independent, ownServer } from './support.js';

type Client = Awaited<ReturnType<typeof independent>>;

const envelope = (name: string, payload: unknown) => JSON.stringify({ retriable: 1, name, payload });
const waiting = (client: Client, count = 1) =>
  until(async () => (await client.tube())['current-waiting'] === `${count}`);

describeWith(['beanstalkd'], 'an idle worker on beanstalkd', () => {
  it('waits in reserve after each job and after a restart of the server, and no longer once it stops', async () => {
    const { Echo, seen } = echo();
    const server = await ownServer();
    const { worker } = await boot([Echo], { adapter: server.url });
    let client = await independent(server, 'retriable.default');
    for (const n of [1, 2, 3]) {
      await waiting(client);
      await client.put(envelope('Echo', n));
      await until(async () => (await client.tube())['cmd-delete'] === `${n}`);
    }

    await server.stop('SIGKILL');
    await server.start();
    client = await independent(server, 'retriable.default');
    await client.put(envelope('Echo', 4));
    await until(() => seen.length === 4);
    await waiting(client);

    await worker.stop();
    await waiting(client, 0);
    expect(await client.job(await client.put(envelope('Echo', 5)))).toMatchObject({ state: 'ready', reserves: '0' });
    expect(seen).toEqual([1, 2, 3, 4]);
  });

  it('waits for all its queues at once, and runs each job in its own', async () => {
    const queues: string[] = [];
    const Task = jobOf((_, job) => queues.push(job.queue));
    @Job({ queue: 'mail' })
    class Mail extends Task {}
    const server = await ownServer();
    await boot([Task, Mail], { adapter: server.url });
    const [plain, mail] = await Promise.all(['default', 'mail'].map((one) => independent(server, `retriable.${one}`)));
    for (const [index, client] of [mail, plain, mail].entries()) {
      await Promise.all([waiting(plain), waiting(mail)]);
      await client.put(envelope('Task', index));
      await until(() => queues.length > index);
    }
    expect(queues).toEqual(['mail', 'default', 'mail']);
  });

  it('fills every slot with long jobs that come one by one, on a bounded number of connections', async () => {
    const release = latch();
    let started = 0;
    const Task = jobOf(() => (started++, release.opened));
    const server = await ownServer();
    const { jobs, admin } = await boot([Task], { adapter: server.url, worker: { concurrency: 20 } });
    const client = await independent(server, 'retriable.default');
    for (let n = 1; n <= 20; n++) {
      await jobs.enqueue(Task);
      await until(() => started === n);
    }
    // Eight that waited, the pool's, the worker's own, and this client.
    expect(Number((await client.server())['current-connections'])).toBeLessThanOrEqual(11);
    release.open();
    await until(async () => (await admin.count()) === 0);
    await waiting(client);
    expect(started).toBe(20);
  });

  it('hands back, with no release counted, a job that comes when another server has filled its slot', async () => {
    const [holding, release] = [latch(), latch()];
    const attempts: number[] = [];
    const Task = jobOf((_, job) => (attempts.push(job.attempt), holding.open(), release.opened));
    const servers = [await ownServer(), await ownServer()];
    const adapter = new BeanstalkAdapter({ url: servers.map(({ url }) => url), format: 'easystalk' });
    await boot([Task], { adapter, worker: { concurrency: 1 } });
    const [first, second] = await Promise.all(servers.map((server) => independent(server, 'Task')));
    await Promise.all([waiting(first), waiting(second)]);
    await first.put('{}');
    await holding.opened;

    const id = await second.put('{}');
    await until(async () => (await second.job(id)).state === 'ready');
    expect(await second.job(id)).toMatchObject({ releases: '0' });
    release.open();
    await until(() => attempts.length === 2);
    expect(attempts).toEqual([1, 1]);
  });
});
