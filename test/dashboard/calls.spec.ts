import { beforeAll, describe, expect, it } from '@jest/globals';
import { RetriableDashboardModule as Dashboard } from 'nestjs-retriable/dashboard';
import { serveDashboard } from '../../src/dashboard/standalone.js';
import { describeStores } from '../support/stores.js';
import { until } from '../support/wait.js';
import { afterTest, buildInterface, call, Deliver, send, holdUpdates, startApp } from './support.js';

async function start(store = {}) {
  const started = await startApp({ store, imports: [Dashboard.forRoot({ authorize: () => true })] });
  const url = `${started.origin}/jobs`;
  return {
    ...started,
    url,
    read: async (name: string, input?: object) => (await call(url, 'GET', name, input)).json(),
    write: async (name: string, input: object) => (await call(url, 'POST', name, input)).json(),
  };
}

const replayAll = { action: 'replay', filter: { state: 'dead' }, replay: { queue: 'parked' } };

beforeAll(buildInterface);

describe('dashboard calls', () => {
  it('serves the page under a policy that allows only its own script and style', async () => {
    const { headers } = await send((await start()).url);
    expect(headers['content-security-policy']).toMatch(
      /^default-src 'none'; script-src 'sha256-[^ ]+'; style-src 'sha256-[^ ]+';/,
    );
    expect(headers['content-security-policy']).toContain("frame-ancestors 'none'");
    expect(headers['cache-control']).toBe('no-store');
  });

  it('answers bad input with its cause, and changes nothing', async () => {
    const { url, read, write, kill, admin } = await start();
    await kill(1);
    expect(await call(url, 'GET', 'jobs', { filter: { nmae: 'x' } })).toMatchObject({
      status: 400,
      body: expect.stringContaining('Did you mean'),
    });
    expect((await call(url, 'GET', 'constructor')).status).toBe(404);
    expect((await send(`${url}?call=jobs&input={`, { headers: { 'x-requested-with': 'retriable' } })).status).toBe(400);
    expect((await read('job', { id: 'none' })).message).toContain('No job has the id "none"');
    expect((await write('change', { action: 'pause', filter: {} })).message).toContain('input.action must be one of');
    expect(await write('change', { action: 'delete', filter: {} })).toMatchObject({
      state: 'failed',
      error: expect.stringContaining('is empty'),
    });
    expect(await admin.count()).toBe(1);
  });

  it('shows a payload as JSON, unless JSON would misrepresent it', async () => {
    const { jobs, read } = await start({ worker: false });
    const shown = async (payload: unknown) =>
      (await read('job', await jobs.enqueue(Deliver, payload as never))).payload;
    expect(JSON.parse(await shown({ a: [1, 'x', null] }))).toEqual({ a: [1, 'x', null] });
    expect(await shown({ big: 10n, tags: new Set(['a']), nan: NaN })).toMatch(/big: 10n.*Set\(1\).*nan: NaN/s);
  });

  it('changes only the jobs that were previewed', async () => {
    const { read, write, kill, admin } = await start();
    await kill(5);
    const { filter, matched } = await read('preview', { filter: { state: 'dead' } });
    const later = await kill(2);

    expect(matched).toBe(5);
    expect(await write('change', { action: 'delete', filter })).toMatchObject({ changed: 5 });
    expect((await admin.find()).jobs.map(({ id }) => id).sort()).toEqual(later.sort());
  });

  it('leaves out jobs enqueued after the preview, though the window ends later', async () => {
    const { read, write, jobs } = await start({ worker: false });
    await jobs.enqueue(Deliver, {} as never);
    const { filter } = await read('preview', { filter: { state: 'pending', to: '2999-01-01' } });
    const previewedAt = Date.now();
    await until(() => Date.now() > previewedAt);
    await jobs.enqueue(Deliver, {} as never);

    expect(await write('change', { action: 'cancel', filter })).toMatchObject({ changed: 1 });
  });

  it('keeps a window that ends at the time 0', async () => {
    const { read, jobs } = await start({ worker: false });
    await jobs.enqueue(Deliver, {} as never);
    expect(await read('preview', { filter: { to: 0 } })).toMatchObject({ matched: 0 });
  });

  it('goes on with a long replay after its request, which can be stopped and run again', async () => {
    const { app, read, write, kill, admin } = await start();
    await kill(1_500);
    await admin.pause('parked');
    const arrived: string[] = [];
    app.getHttpServer().on('request', ({ url }: { url: string }) => arrived.push(url));
    const release = holdUpdates(app);

    const { id } = await write('change', replayAll);
    await until(async () => (await read('tasks'))[0].changed > 0);
    expect(await read('tasks')).toMatchObject([{ id, state: 'running', total: 1_500 }]);
    expect((await write('change', replayAll)).message).toBe('This change is already under way.');

    const stopping = write('stop', { id });
    await until(() => arrived.some((url) => url.includes('call=stop')));
    release();
    await stopping;
    const [{ state, changed }] = await read('tasks');
    expect(state).toBe('stopped');
    expect(await admin.count({ state: 'dead' })).toBe(1_500 - changed);

    await write('change', replayAll);
    await until(async () => (await read('tasks'))[1].state === 'done');
    expect((await read('tasks'))[1].changed).toBe(1_500 - changed);
  });
});

describeStores(['postgres', 'redis', 'beanstalk', 'bullmq'], 'dashboard calls', (store) => {
  it('previews and replays the dead jobs of a queue', async () => {
    const { app, read, write, kill } = await start(store.fresh());
    await kill(5);
    app.get(Deliver).broken = false;
    expect((await read('overview')).queues).toMatchObject([{ queue: 'webhooks', dead: 5 }]);

    const { filter, matched } = await read('preview', { filter: { queue: 'webhooks', state: 'dead' } });
    expect(matched).toBe(5);
    await write('change', { action: 'replay', filter, replay: { rate: { max: 50, per: 1_000 }, keepSteps: false } });
    await until(async () => (await read('tasks'))[0].state !== 'running');
    expect(await read('tasks')).toMatchObject([{ state: 'done', changed: 5 }]);
    await until(() => app.get(Deliver).delivered.length === 5);
  });
});

describe('the standalone dashboard', () => {
  async function served(options = {}) {
    const { admin } = await startApp({});
    const dashboard = await serveDashboard(admin, { port: 0, ...options });
    afterTest(() => dashboard.close());
    return { admin, dashboard, url: new URL(dashboard.url) };
  }

  it('answers only with its token, and only to a loopback name', async () => {
    const { url } = await served();
    expect(url.hostname).toBe('127.0.0.1');
    expect((await send(url)).status).toBe(200);
    expect((await send(url, { headers: { host: 'localhost:9000' } })).status).toBe(200);
    for (const host of ['rebound.test', `127.0.0.1.rebound.test:${url.port}`]) {
      expect((await send(url, { headers: { host } })).status).toBe(403);
    }
    for (const wrong of [
      url.origin,
      `${url.origin}/?token=`,
      `${url.href.slice(0, -1)}x`,
      `${url.href.slice(0, -1)}é`,
    ]) {
      expect((await send(wrong)).status).toBe(403);
      expect((await call(wrong, 'GET', 'overview')).status).toBe(403);
      expect((await call(wrong, 'POST', 'pause', { queue: 'webhooks' })).status).toBe(403);
    }
  });

  it('can be read-only, names a port that is taken, and closes', async () => {
    const { url, admin, dashboard } = await served({ readOnly: true });
    expect((await call(url.href, 'POST', 'pause', { queue: 'webhooks' })).status).toBe(403);
    await expect(serveDashboard(admin, { port: Number(url.port) })).rejects.toThrow(`Port ${url.port} is in use`);
    await dashboard.close();
    await expect(send(url)).rejects.toMatchObject({ code: 'ECONNREFUSED' });
  });
});
