import { readdirSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, it } from '@jest/globals';
import pg from 'pg';
import { time } from '../../src/cli/format.js';
import { boot, Deliver, failing } from '../admin/support.js';
import { freePort, scratchDir } from '../support/servers.js';
import { describeStores, describeWith } from '../support/stores.js';
import { until } from '../support/wait.js';
import { at, CLI, retriable, start } from './support.js';

describeStores(['sqlite'], 'the CLI', (store) => {
  it('pauses, limits, enqueues and resumes, and shows it in stats', async () => {
    const options = store.fresh();
    const { jobs, upstream } = await boot(options);
    const [paused] = await Promise.all([
      retriable(['pause', ...at(options), 'mail']),
      retriable(['limit', ...at(options), 'mail', '--concurrency', '2', '--rate', '5/30s']),
    ]);
    expect(paused).toEqual({ code: 0, stdout: 'Paused the queue "mail".\n', stderr: '' });

    const input = '\ufeff{ "to": "Zoë" }\r\n';
    const added = await retriable(['enqueue', ...at(options), 'SendMail', '-', '--queue', 'mail'], { input });
    const stats = await retriable(['stats', 'env:JOBS', '--namespace', options.namespace], {
      env: { JOBS: options.adapter },
    });
    expect(stats.stdout).toMatch(/^mail +1 +1 +\w+ +0 +0 +0 +0 +paused, 2 at once, 5\/30s$/m);
    expect(stats.stdout).toMatch(new RegExp(`^Workers\n.*\n.* ${process.pid} `, 'm'));

    await retriable(['resume', ...at(options), 'mail']);
    await jobs.wait(added.stdout.trim(), { timeout: '20s' });
    expect(upstream.served).toEqual([{ to: 'Zoë' }]);
  });

  it('cancels, hastens and deletes, and exits with 3 for an id that it could not change', async () => {
    const options = store.fresh();
    const { admin, jobs, kill, reach } = await boot(options);
    await kill(failing(3));
    const [a, b] = await jobs.enqueueMany(Deliver, [{}, {}], { delay: '1h' });

    const [cancel, runNow, remove] = await Promise.all([
      retriable(['cancel', ...at(options), '--id', a.id, '--id', 'missing', '--yes']),
      retriable(['run-now', ...at(options), '--id', b.id]),
      retriable(['delete', ...at(options), '--state', 'dead', '--yes', '--json']),
    ]);
    expect(cancel).toMatchObject({ code: 3, stdout: 'Cancelled 1 job.\n', stderr: expect.stringMatching(/not found/) });
    expect(runNow).toMatchObject({ code: 0, stdout: 'Hastened 1 job.\n' });
    expect(JSON.parse(remove.stdout)).toEqual({ matched: 3, deleted: 3 });
    await reach({ state: 'completed' }, 1);
    expect((await admin.stats()).totals).toMatchObject({ cancelled: 1, dead: 0, pending: 0 });
  });

  it('changes nothing without a filter, with an empty one, or without consent', async () => {
    const options = store.fresh();
    const { admin, kill } = await boot(options);
    await kill(failing(2));

    const cases: [string[], RegExp][] = [
      [['--yes'], /Say which jobs to delete/],
      [['--name', 'Deliver', '--batch', '', '--yes'], /--batch.*It is empty/],
      [['--to', '01/03/2099', '--yes'], /--to must be a date/],
      [['--state', 'failed', '--yes'], /--state must be one of/],
      [['--all'], /would delete 2 jobs.*--yes/],
    ];
    const results = await Promise.all(cases.map(([flags]) => retriable(['delete', ...at(options), ...flags])));
    expect(results).toEqual(cases.map(([, text]) => ({ code: 2, stdout: '', stderr: expect.stringMatching(text) })));
    expect(await admin.count()).toBe(2);
  });

  describeWith(['script'], 'on a terminal', () => {
    it('asks before a bulk change, makes it to the jobs that it counted, and shows a progress bar', async () => {
      const options = store.fresh();
      const { admin, kill } = await boot(options);
      await kill(failing(5));
      const command = [...CLI, 'delete', ...at(options), '--all'].map((word) => `'${word}'`).join(' ');
      async function reply(text: string, meanwhile?: () => Promise<unknown>) {
        const { child, output, ended } = start(['script', '-qec', command, '/dev/null']);
        await until(() => output.stdout.includes('This will delete 5 jobs. Go ahead? [y/N]'), 40_000);
        await meanwhile?.();
        child.stdin.write(text);
        return ended;
      }

      expect(await reply('\n')).toMatchObject({ code: 1 });
      expect(await admin.count()).toBe(5);
      const agreed = await reply('y\n', () => kill(failing(2)));
      expect(agreed).toMatchObject({ code: 0, stdout: expect.stringMatching(/0\/5[^]*Deleted 5 jobs/) });
      expect(await admin.count()).toBe(2);
    });
  });

  it('finds a job by the time that it shows for it, and refuses a limit of 0', async () => {
    const options = store.fresh();
    const { admin, kill } = await boot(options);
    const [id] = await kill(failing(1));
    const shown = time((await admin.get(id))!.finishedAt!);

    const [listed, none] = await Promise.all([
      retriable(['list', ...at(options), '--from', shown, '--to', shown]),
      retriable(['failures', ...at(options), '--limit', '0']),
    ]);
    expect(listed.stdout).toMatch(new RegExp(`${id}.*${shown}`));
    expect(none).toMatchObject({ code: 2, stderr: expect.stringMatching(/--limit.*1 or more/) });
  });

  it('names the flag whose value the library refuses', async () => {
    const options = store.fresh();
    await boot({ ...options, worker: false });
    const refused = await retriable(['enqueue', ...at(options), 'Deliver', '--queue', 'default', '--at', '2999-01-01']);
    expect(refused).toMatchObject({ code: 2, stderr: expect.stringMatching(/^error: --at must be/) });
  });

  it('keeps escape codes harmless, in tables and in JSON', async () => {
    const options = store.fresh();
    const { kill } = await boot(options);
    const hostile = 'a\u001b]0;title\u0007\u009b2J\u202e\r\u007fb';
    const [id] = await kill([{ fails: hostile, [hostile]: hostile }], { batch: 'x\u202ey' });

    const commands = [['list'], ['failures'], ['show', id], ['show', id, '--json']];
    const results = await Promise.all(commands.map(([name, ...rest]) => retriable([name, ...at(options), ...rest])));
    for (const { stdout } of results) {
      expect(stdout).toContain('title');
      expect(stdout.replaceAll('\n', '')).not.toMatch(/[\p{Cc}\u202e]/u);
    }
    expect(JSON.parse(results[3].stdout).payload).toEqual({ fails: hostile, [hostile]: hostile });
  });

  it('exports a job a line, with payloads that enqueue reads back unchanged', async () => {
    const options = store.fresh();
    const { admin, jobs } = await boot({ ...options, worker: false });
    const rich = { at: new Date(5), big: 2n ** 70n, bytes: Buffer.from('ab'), nan: NaN, cell: '=cmd()' };
    await jobs.enqueue(Deliver, rich, { id: 'rich' });
    await jobs.enqueueMany(Deliver, failing(450));

    const { stdout, stderr } = await retriable(['export', ...at(options)]);
    const lines = stdout.trimEnd().split('\n');
    const payloads = new Map(lines.map((line) => JSON.parse(line)).map((job) => [job.id, job.payload]));
    expect([lines.length, payloads.size, stderr]).toEqual([451, 451, 'Exported 451 jobs.\n']);
    expect([...payloads.values()]).toContainEqual(failing(1)[0]);

    const json = JSON.stringify(payloads.get('rich'));
    await retriable(['enqueue', ...at(options), 'Deliver', json, '--queue', 'default', '--id', 'copy']);
    expect((await admin.get('copy'))!.payload).toEqual(rich);
  });

  it('serves the dashboard on loopback behind a token, until it is interrupted', async () => {
    const options = store.fresh();
    await boot({ ...options, worker: false });
    const { child, output, ended } = start([...CLI, 'dashboard', ...at(options)]);
    const url = new URL((await until(() => /^http:\S+\n/.exec(output.stdout)?.[0], 40_000)) as string);

    expect(url.hostname).toBe('127.0.0.1');
    expect((await fetch(url.origin)).status).toBe(403);
    expect((await fetch(url)).status).not.toBe(403);
    child.kill('SIGINT');
    expect(await ended).toMatchObject({ code: 0 });
  });

  it('works on the chosen queues, and finishes its job before a signal ends it', async () => {
    const options = store.fresh();
    const { admin, jobs, reach } = await boot({ ...options, worker: false });
    const other = await jobs.enqueue('Nap', { ms: 0 }, { queue: 'other' });
    const chosen = await jobs.enqueue('Nap', { ms: 1_500 }, { queue: 'b' });
    const env = { STORE: options.adapter, NAMESPACE: options.namespace };
    const file = 'test/cli/worker.module.ts';
    const { child, ended } = start([...CLI, 'work', file, '--queues', 'a, b', '--concurrency', '3'], env);

    await reach({ state: ['running', 'completed'] }, 1);
    expect((await admin.stats()).workers[0].queues).toEqual({ a: 3, b: 3 });
    child.kill('SIGTERM');
    await ended;
    expect(await admin.get(chosen.id)).toMatchObject({ state: 'completed', result: child.pid });
    expect(await admin.get(other.id)).toMatchObject({ state: 'pending', attempts: 0 });

    const empty = await retriable(['work', file, '--export', 'EmptyModule'], { env });
    expect(empty).toMatchObject({ code: 2, stderr: expect.stringMatching(/does not import RetriableModule/) });
  });
});

describeStores(['postgres'], 'the CLI', (store) => {
  it('finds no store until migrate has made it, and can print the SQL instead', async () => {
    const [options, byHand] = [store.fresh(), store.fresh()];
    const [missing, printed] = await Promise.all([
      retriable(['stats', ...at(options)]),
      retriable(['migrate', '--print', '--namespace', byHand.namespace]),
    ]);
    expect(missing).toMatchObject({ code: 2, stderr: expect.stringContaining(options.namespace) });

    expect(await retriable(['migrate', ...at(options)])).toMatchObject({ code: 0 });
    const client = new pg.Client(byHand.adapter);
    await client.connect();
    await client.query(printed.stdout).finally(() => client.end());
    const shown = await Promise.all([options, byHand].map((made) => retriable(['show', ...at(made), 'nobody'])));
    for (const result of shown) {
      expect(result).toMatchObject({ code: 1, stderr: expect.stringContaining('No job has the id "nobody"') });
    }
  });
});

describe('the CLI, given a wrong URL', () => {
  it('makes no new SQLite store', async () => {
    const dir = scratchDir();
    const path = join(dir, 'jbos.sqlite');
    const results = await Promise.all(['stats', 'migrate'].map((name) => retriable([name, `sqlite:${path}`])));
    const made = readdirSync(dir);
    rmSync(dir, { recursive: true });

    for (const result of results)
      expect(result).toEqual({ code: 2, stdout: '', stderr: expect.stringContaining(path) });
    expect(made).toEqual([]);
  });

  it('never prints its password', async () => {
    const url = `postgres://app:hunter2@127.0.0.1:${await freePort()}/app`;
    const results = await Promise.all([retriable(['stats', url]), retriable([url, 'stats'])]);

    expect(results.map(({ code }) => code)).toEqual([1, 2]);
    for (const { stdout, stderr } of results) {
      expect(stderr).toContain('127.0.0.1');
      expect(stdout + stderr).not.toContain('hunter2');
    }
  });
});
