import { afterEach, describe, expect, it, jest } from '@jest/globals';
import {
  AfterException,
  AroundException,
  Backoff,
  BeforeException,
  DiscardOn,
  Job,
  JobContext,
  JobFailure,
  JobLimit,
  MaxRetry,
  NonRetriableError,
  OnDead,
  PayloadError,
  type RetriableOptions,
  RetryOn,
} from 'nestjs-retriable';
import { bootVirtual, every, gaps, outcomes } from '../testing/support.js';

class HttpError extends Error {}
class RateLimited extends HttpError {}
class Gone extends HttpError {}

class Down {
  perform(_?: unknown, job?: JobContext): unknown {
    throw new Error(`down ${job!.attempt}`);
  }
}

/** A job that throws these in turn, and then succeeds. */
const throwing = (...errors: unknown[]) =>
  class {
    perform(_: unknown, job: JobContext) {
      if (job.attempt <= errors.length) throw errors[job.attempt - 1];
    }
  };

/** Enqueues one job and runs it to its end. */
async function play(type: new () => Pick<Down, 'perform'>, options?: RetriableOptions, overrides?: object) {
  const booted = await bootVirtual([type], options);
  const { id } = await booted.jobs.enqueue(type, { n: 1 }, overrides);
  const runs = await booted.tester.drain();
  const record = (await booted.admin.get(id))!;
  return { ...booted, id, runs, record, reasons: record.errors.map((error) => error.reason) };
}

afterEach(() => void jest.restoreAllMocks());

describe('rules for errors', () => {
  it('@RetryOn spends its own budget on its own curve, and each stored error says so', async () => {
    const limited = new RateLimited();
    @Job()
    @MaxRetry(1)
    @Backoff(every('1s'))
    @RetryOn(RateLimited, { maxRetry: 3, backoff: { delay: '1m', jitter: 'none' } })
    class Send extends throwing(limited, limited, new Error(), limited, new Error()) {}
    const { runs, reasons } = await play(Send);
    expect(gaps(runs)).toEqual([60_000, 120_000, 1000, 240_000]);
    expect(reasons).toEqual([
      'Retry 1 of 3 under @RetryOn(RateLimited)',
      'Retry 2 of 3 under @RetryOn(RateLimited)',
      'Retry 1 of 1',
      'Retry 3 of 3 under @RetryOn(RateLimited)',
      'Retries are exhausted: maxRetry is 1',
    ]);
  });

  it('@RetryOn ends the job when its budget is spent, also past the errors that are kept', async () => {
    @Job()
    @RetryOn({ when: (error) => error.message.startsWith('down') }, { maxRetry: 30 })
    class Send extends Down {}
    const { runs, reasons } = await play(Send);
    expect([runs.length, reasons.at(-1)]).toEqual([31, expect.stringContaining('maxRetry is 30')]);
  });

  it("the most specific class wins, then a subclass's rule over its parent's", async () => {
    @DiscardOn([Gone, RateLimited])
    class Base extends throwing(new HttpError(), new RateLimited(), new Gone()) {}
    @Job()
    @RetryOn([HttpError, RateLimited], { maxRetry: 9 })
    class Send extends Base {}
    const { runs, reasons } = await play(Send);
    expect([outcomes(runs), reasons[2]]).toEqual([['retry', 'retry', 'dead'], expect.stringContaining('@DiscardOn')]);
  });

  it('the rule written first wins among equals', async () => {
    @Job()
    @RetryOn(Gone, { maxRetry: 1 })
    @DiscardOn([Gone, RateLimited])
    class Send extends throwing(new Gone(), new RateLimited()) {}
    expect(outcomes((await play(Send)).runs)).toEqual(['retry', 'dead']);
  });

  it('a job that threw NonRetriableError is dead at once, and can be replayed', async () => {
    @Job()
    class Send extends throwing(new NonRetriableError('no such user')) {}
    const { reasons, admin, tester, id } = await play(Send);
    expect(reasons).toEqual(['The error is not retriable']);
    await admin.replay({ ids: [id] });
    expect(await tester.drain()).toMatchObject([{ id, attempt: 1, outcome: 'dead' }]);
  });

  it('discarded errors do not shut a breaker', async () => {
    @Job()
    @DiscardOn(Gone)
    @JobLimit({ concurrency: 1, breaker: { failures: 1, cooldown: '1h' } })
    class Send extends throwing(new Gone()) {}
    const { jobs, tester } = await bootVirtual([Send]);
    await jobs.enqueueMany(Send, [1, 2, 3]);
    expect(gaps(await tester.drain())).toEqual([0, 0]);
  });

  it("waits at least what an error asks for, and reads a date on the store's clock", async () => {
    const response = new Response(null, { headers: { 'Retry-After': 'Tue, 01 Jan 2030 01:00:00 GMT' } });
    @Job()
    @Backoff(every('1s'))
    class Send extends throwing(Object.assign(new Error(), { response }), { retryAfterMs: 5000 }, null) {}
    expect(gaps((await play(Send)).runs)).toEqual([3_600_000, 5000, 1000]);
  });
});

describe('budgets and waits', () => {
  it.each([
    ['activejob-retriable', [1, 16, 81], [30, 74, 168]],
    ['sidekiq', [15, 16, 31], [24, 35, 60]],
  ] as const)('a job on the preset %s waits its seconds', async (preset, least, most) => {
    @Job()
    @MaxRetry(3)
    @Backoff(preset)
    class Send extends Down {}
    const random = jest.spyOn(Math, 'random');
    for (const [draw, seconds] of [[0, least] as const, [0.9999, most] as const]) {
      random.mockReturnValue(draw);
      expect(gaps((await play(Send)).runs)).toEqual(seconds.map((second) => second * 1000));
    }
  });

  it('@MaxRetry(24) makes 25 runs, of which the last knows that it is', async () => {
    @Job()
    @MaxRetry(24)
    class Send extends Down {
      override perform(payload: unknown, job: JobContext) {
        try {
          return super.perform(payload, job);
        } catch (error) {
          if (job.isLastAttempt) return 'gave up quietly';
          throw error;
        }
      }
    }
    expect((await play(Send)).record).toMatchObject({ state: 'completed', attempts: 25, result: 'gave up quietly' });
  });

  it("a job's age counts from when it was first due, and its last attempt is that of the main budget", async () => {
    const seen: unknown[] = [];
    @Job({ delay: '1d' })
    @MaxRetry(1)
    @Backoff(every('1s'))
    @RetryOn(RateLimited, { maxRetry: 9 })
    class Send {
      perform(_: unknown, job?: JobContext) {
        seen.push([job!.ageMs, job!.isLastAttempt]);
        throw job!.attempt === 1 ? new RateLimited() : new Error();
      }
    }
    await play(Send);
    expect(seen).toEqual([
      [0, false],
      [1000, false],
      [2000, true],
    ]);
  });

  it('maxAge and maxDelay bound the retries, counted from when the job was first due', async () => {
    @Job({ delay: '1d' })
    @MaxRetry(Infinity, { maxAge: '10m' })
    @Backoff({ delay: '1m', maxDelay: '3m', jitter: 'none' })
    class Send extends Down {}
    const { runs, reasons } = await play(Send);
    expect(gaps(runs)).toEqual([60_000, 120_000, 180_000, 180_000]);
    expect(reasons.at(-1)).toMatch(/maxAge/);
  });

  it("functions decide from the error, the payload, the job's age and whether the worker closes", async () => {
    const seen: unknown[] = [];
    @Job()
    @Backoff(({ attempt, payload }) => `${attempt * payload.n}m`)
    @MaxRetry(({ error, job }) => (seen.push([String(error), job.ageMs, job.closing]), job.ageMs < 120_000))
    class Send extends Down {}
    await play(Send);
    expect(seen).toEqual([
      ['Error: down 1', 0, false],
      ['Error: down 2', 60_000, false],
      ['Error: down 3', 180_000, false],
    ]);
  });

  it('a function that throws is logged, and the default applies', async () => {
    @Job()
    @MaxRetry(({ payload }) => payload.missing.key)
    class Send extends Down {}
    const { runs, logs } = await play(Send);
    expect(runs).toHaveLength(26);
    expect(logs).toContainEqual(expect.stringMatching(/policy of Send failed.*TypeError/));
  });

  it('enqueue options beat decorators, which beat a base class, which beats defaults', async () => {
    @Job()
    class Plain extends Down {}
    @MaxRetry(2)
    @Backoff(every(20))
    class Base extends Down {}
    @Job()
    @MaxRetry(3)
    class Send extends Base {}
    const defaults = { maxRetry: 1, backoff: every(10) };
    expect(gaps((await play(Plain, { defaults })).runs)).toEqual([10]);
    expect(gaps((await play(Send, { defaults })).runs)).toEqual([20, 20, 20]);
    expect(gaps((await play(Send, { defaults }, { maxRetry: 2, backoff: every(0) })).runs)).toEqual([0, 0]);
  });

  it('each stored error has its name, message, stack, time and reason', async () => {
    @Job()
    @MaxRetry(1)
    class Send extends Down {}
    const { runs, record } = await play(Send);
    const stack = expect.stringContaining('jobs.spec.ts');
    expect(record.errors).toMatchObject([
      { name: 'Error', message: 'down 1', stack, at: runs[0].at, reason: runs[0].decision!.reason },
      { name: 'Error', message: 'down 2', stack, at: runs[1].at, reason: runs[1].decision!.reason },
    ]);
  });

  it('snooze spends nothing', async () => {
    @Job()
    @MaxRetry(0)
    class Poll {
      perform(_: unknown, job?: JobContext) {
        if (job!.ageMs < 600_000) job!.snooze('5m');
      }
    }
    const { runs, record } = await play(Poll);
    expect([outcomes(runs), gaps(runs)]).toEqual([
      ['snoozed', 'snoozed', 'completed'],
      [300_000, 300_000],
    ]);
    expect(record).toMatchObject({ attempts: 1, errors: [] });
  });
});

describe('around a failure', () => {
  it('inherited hooks and onFailure hear of every failure, the last too', async () => {
    const heard: string[] = [];
    const hear = (who: string, { error, attempt }: JobFailure) => void heard.push(`${who} ${attempt} ${String(error)}`);
    class Base extends Down {
      @BeforeException() before(failure: JobFailure) {
        hear('before', failure);
      }
      @AroundException() around(failure: JobFailure, proceed: () => Promise<void>) {
        hear('around', failure);
        return proceed();
      }
      @AfterException() after(failure: JobFailure) {
        hear('after', failure);
      }
    }
    @Job()
    @MaxRetry(1)
    class Send extends Base {}
    await play(Send, { onFailure: (failure) => hear('onFailure', failure) });
    const hooks = ['before', 'around', 'after', 'onFailure'];
    expect(heard).toEqual([1, 2].flatMap((n) => hooks.map((hook) => `${hook} ${n} Error: down ${n}`)));
  });

  it.each([undefined, () => {}])("every failure goes to Nest's logger, with onFailure: %p", async (onFailure) => {
    @Job()
    @MaxRetry(1)
    class Send extends Down {}
    const { logs, id } = await play(Send, { onFailure });
    expect(logs.filter((line) => line.includes(id))).toEqual([
      expect.stringContaining('failed on attempt 1 (Error: down 1). Retry 1 of 1'),
      expect.stringContaining('failed on attempt 2 (Error: down 2). Retries are exhausted'),
    ]);
  });

  it('a foreign class becomes a job when the decorators are called on it', async () => {
    class Mailer extends Down {}
    Job()(Mailer);
    MaxRetry(1)(Mailer);
    expect(outcomes((await play(Mailer)).runs)).toEqual(['retry', 'dead']);
  });

  it('a payload that cannot be decoded is not retried', async () => {
    const onDead = jest.fn();
    @Job()
    class Send extends Down {
      @OnDead() dead({ error }: JobFailure) {
        onDead(error);
      }
    }
    const { tester, adapter } = await bootVirtual([Send]);
    await adapter.insert([{ id: 'a', name: 'Send', queue: 'default', priority: 1, delayMs: 0, payload: '{"cut' }], {});
    expect(outcomes(await tester.drain())).toEqual(['dead']);
    expect(onDead.mock.calls).toEqual([[expect.any(PayloadError)]]);
  });
});
