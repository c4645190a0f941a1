import { afterEach, beforeEach, describe, expect, it, jest } from '@jest/globals';
import { execFile } from 'node:child_process';
import { createHmac, pbkdf2, randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFile } from 'node:fs/promises';
import { type AddressInfo, connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { promisify } from 'node:util';
import { CronJob } from 'cron';
import { Backoff, Job, JobContext, JobTimeoutError, MaxRetry } from 'nestjs-retriable';
import type { TestAdapterOptions } from 'nestjs-retriable/testing';
import { latch } from '../support/wait.js';
import { bootVirtual, every, gaps, outcomes, untilAborted } from './support.js';

/** Enqueues one job with this body. Its timeout is far past the test's own, so real waiting fails the test. */
async function enqueue(body: (job: JobContext) => unknown, timeout: string | false = '10m', kit?: TestAdapterOptions) {
  @Job({ timeout })
  @MaxRetry(1)
  @Backoff(every('1s'))
  class Work {
    perform(_: unknown, job: JobContext) {
      return body(job);
    }
  }
  const booted = await bootVirtual([Work], {}, kit);
  return { ...booted, ...(await booted.jobs.enqueue(Work)) };
}

/** A connection whose server answers late, on a timer that nothing can see. */
async function slowEcho(ms: number) {
  const server = createServer((peer) => peer.on('data', (data) => setTimeout(() => peer.end(data), ms).unref()));
  await once(server.listen(0, '127.0.0.1'), 'listening');
  const socket = connect((server.address() as AddressInfo).port, '127.0.0.1');
  await once(socket, 'connect');
  return { socket, close: () => (socket.destroy(), once(server.close(), 'close')) };
}

afterEach(() => void jest.useRealTimers());

describe('a job that hangs', () => {
  it.each<[string, (job: JobContext) => unknown]>([
    ['waits for its signal', (job) => untilAborted(job.signal)],
    ['sleeps past its timeout', (job) => sleep(3_600_000, 0, { signal: job.signal })],
    [
      'does real work first',
      async (job) => {
        createHmac('sha256', randomBytes(8)).update(await readFile('package.json'));
        await sleep(5);
        await untilAborted(job.signal);
      },
    ],
  ])('times out on the virtual clock when it %s', async (_, body) => {
    const { tester } = await enqueue(body);
    const runs = await tester.drain();
    expect(runs.map((run) => run.error)).toEqual([expect.any(JobTimeoutError), expect.any(JobTimeoutError)]);
    expect(gaps(runs)).toEqual([601_000]);
  });

  it('times out on the virtual clock beside housekeeping, schedules and timers past its timeout', async () => {
    const timers = [
      setInterval(() => {}, 20).unref(),
      setTimeout(() => {}, 120_000).unref(),
      setTimeout(() => {}, 700_000),
    ];
    const cron = new CronJob(new Date(Date.now() + 120_000), () => {}, null, true);
    const { tester } = await enqueue((job) => untilAborted(job.signal));
    const runs = await tester.drain();
    timers.forEach(clearTimeout);
    await cron.stop();
    expect(gaps(runs)).toEqual([601_000]);
  });

  describe('in an app that keeps no stacks', () => {
    const { stackTraceLimit } = Error;
    beforeEach(() => void (Error.stackTraceLimit = 0));
    afterEach(() => void (Error.stackTraceLimit = stackTraceLimit));

    it("does not wait for the test runner's own timer", async () => {
      const { tester } = await enqueue((job) => untilAborted(job.signal));
      expect(gaps(await tester.drain())).toEqual([601_000]);
    }, 20_000);
  });

  it('gets five more seconds when it ignores its signal, under fake timers too', async () => {
    jest.useFakeTimers();
    const { tester } = await enqueue(() => new Promise(() => {}));
    expect(gaps(await tester.drain())).toEqual([606_000]);
  });

  it('is left running by an advance that ends before its timeout', async () => {
    const { tester, admin, id } = await enqueue((job) => untilAborted(job.signal));
    expect(await tester.advance('9m')).toEqual([]);
    expect(await admin.get(id)).toMatchObject({ state: 'running' });
    expect(outcomes(await tester.advance('1m'))).toEqual(['retry']);
  });

  it('has its signal aborted by a cancel, and by closing the app', async () => {
    const signals: AbortSignal[] = [];
    const { tester, admin, jobs, app, id } = await enqueue(
      ({ signal }) => (signals.push(signal), untilAborted(signal)),
    );
    await jobs.enqueue('Work');
    await tester.advance(0);
    await admin.cancel({ ids: [id] });
    await tester.advance(0);
    expect([outcomes(tester.runs), signals.map((signal) => signal.aborted)]).toEqual([['cancelled'], [true, false]]);
    await app.close();
    expect(signals[1].aborted).toBe(true);
  });

  it('meets its real deadline while a socket is open, under fake timers too', async () => {
    const echo = await slowEcho(0);
    jest.useFakeTimers();
    const { tester } = await enqueue((job) => untilAborted(job.signal), '50ms');
    const runs = await tester.drain();
    jest.useRealTimers();
    await echo.close();
    expect([outcomes(runs), runs[0].error]).toEqual([['retry', 'dead'], expect.any(JobTimeoutError)]);
  });

  it('times out when the test advances under a drain, even with real timeouts', async () => {
    const started = latch();
    const body = (job: JobContext) => job.attempt === 1 && (started.open(), untilAborted(job.signal));
    const { tester } = await enqueue(body, '10m', { timeouts: 'real' });
    const draining = tester.drain();
    await started.opened;
    await tester.advance('10m');
    expect(outcomes(await draining)).toEqual(['retry', 'completed']);
  });
});

describe('a job that is only slow', () => {
  const SLOW_MS = 400;

  it.each<[string, () => unknown]>([
    ['a timer', () => sleep(SLOW_MS)],
    ['a timer that is not referenced', () => once(AbortSignal.timeout(SLOW_MS), 'abort')],
    ['the thread pool', () => promisify(pbkdf2)('a', 'b', 1_500_000, 64, 'sha512')],
    ['a child process', () => promisify(execFile)(process.execPath, ['-e', `setTimeout(() => {}, ${SLOW_MS})`])],
  ])('is waited for on %s, and the clock stands still', async (_, body) => {
    const { tester } = await enqueue(body);
    const runs = await tester.drain();
    expect([outcomes(runs), tester.now]).toEqual([['completed'], runs[0].at]);
  });

  it('is waited for while the test itself sleeps', async () => {
    const gate = latch();
    const { tester } = await enqueue(() => gate.opened);
    const [runs] = await Promise.all([tester.drain(), sleep(SLOW_MS).then(gate.open)]);
    expect(outcomes(runs)).toEqual(['completed']);
  });

  it('is waited for on a socket that was open before, by advance too', async () => {
    const { socket, close } = await slowEcho(SLOW_MS);
    const { tester } = await enqueue(() => (socket.write('ping'), once(socket, 'data')));
    const runs = await tester.advance('1h');
    await close();
    expect(outcomes(runs)).toEqual(['completed']);
  });

  it.each([
    ['the second tick of an interval', 2, 'ref'],
    ['the next tick of an interval that is not referenced', 1, 'unref'],
  ] as const)('is waited for on %s, which began before the app', async (_, ticks, hold) => {
    const flushed = latch();
    let left = Infinity;
    const batcher = setInterval(() => --left === 0 && flushed.open(), (2 * SLOW_MS) / ticks)[hold]();
    const { tester } = await enqueue(() => ((left = ticks), flushed.opened));
    const runs = await tester.drain().finally(() => clearInterval(batcher));
    expect(outcomes(runs)).toEqual(['completed']);
  });

  it.each<[string, string | false, TestAdapterOptions]>([
    ['it has a timeout', '10m', {}],
    ['it has no timeout', false, {}],
    ['timeouts are real', '10m', { timeouts: 'real' }],
  ])('is waited for on a timer from before the call when %s', async (_, timeout, kit) => {
    const earlier = sleep(SLOW_MS);
    const { tester } = await enqueue(() => earlier, timeout, kit);
    expect(outcomes(await tester.drain())).toEqual(['completed']);
  });
});
