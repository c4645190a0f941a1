import { describe, expect, it } from '@jest/globals';
import {
  AfterException,
  AroundException,
  Backoff,
  BeforeException,
  DiscardOn,
  Job,
  MaxRetry,
  OnDead,
  OnSuccess,
} from 'nestjs-retriable';
import { JobAdmin, JobFailedError, type JobContext, type JobFailure } from 'nestjs-retriable';
import { SqliteAdapter } from 'nestjs-retriable/sqlite';
import { z } from 'zod';
import type { ClaimedJob, ExchangeRequest } from '../../src/adapter/contract/working.js';
import { boot } from '../support/app.js';
import { until } from '../support/wait.js';

type Proceed = () => Promise<void>;

@Job()
@MaxRetry(1)
@Backoff({ delay: 0 })
class Failing {
  seen: unknown[] = [];
  perform(_payload: unknown, _job: JobContext): unknown {
    throw new Error('no');
  }
}

describe('hooks', () => {
  it('nest in written order around the store, parents outermost', async () => {
    @Job()
    @MaxRetry(0)
    class Parent extends Failing {
      @BeforeException() b1() {
        this.seen.push('b1');
      }
      @AfterException() a1() {
        this.seen.push('a1');
      }
      @AroundException() async r1(_: JobFailure, proceed: Proceed) {
        this.seen.push('r1(');
        await proceed();
        this.seen.push(')r1');
      }
    }
    @Job()
    class Child extends Parent {
      constructor(private readonly admin: JobAdmin) {
        super();
      }
      @BeforeException() b2() {
        this.seen.push('b2');
      }
      @AfterException() a2() {
        this.seen.push('a2');
      }
      @AroundException() async r2(_: JobFailure, proceed: Proceed) {
        this.seen.push('r2(');
        await proceed();
        this.seen.push(')r2');
      }
      @AfterException() async a3({ job }: JobFailure) {
        this.seen.push(`a3:${(await this.admin.get(job.id))!.state}`);
      }
      @OnDead() async dead({ job }: JobFailure) {
        this.seen.push(`dead:${(await this.admin.get(job.id))!.state}`);
      }
    }
    const { app, jobs } = await boot([Child]);
    await jobs.enqueue(Child);
    await until(() => app.get(Child).seen.includes('a1'));
    expect(app.get(Child).seen.join(' ')).toBe('b1 r1( b2 r2( dead:running a3:dead )r2 a2 )r1 a1');
  });

  it('see every failure with its payload, attempt and decision', async () => {
    class Watched extends Failing {
      @BeforeException() before({ payload, attempt, decision, job }: JobFailure) {
        this.seen.push([payload, attempt, decision.retry, job.isLastAttempt, job.errors.length]);
      }
    }
    const { app, jobs } = await boot([Watched]);
    await expect(jobs.wait((await jobs.enqueue(Watched, 7)).id)).rejects.toThrow(JobFailedError);
    expect(app.get(Watched).seen).toEqual([
      [7, 1, true, false, 0],
      [7, 2, false, true, 1],
    ]);
  });

  it('let the job die when an around hook returns without proceeding', async () => {
    class Stopped extends Failing {
      @AroundException() stop() {}
      @OnDead() dead({ decision }: JobFailure) {
        this.seen.push(decision.reason);
      }
    }
    const { app, jobs, admin } = await boot([Stopped]);
    const { id } = await jobs.enqueue(Stopped);
    await expect(jobs.wait(id)).rejects.toThrow(JobFailedError);
    expect(await admin.get(id)).toMatchObject({ state: 'dead', attempts: 1 });
    expect(app.get(Stopped).seen).toEqual(['The @AroundException hook stop did not proceed']);
  });

  it('change nothing when they throw, hang, proceed twice or edit the decision', async () => {
    class Rough extends Failing {
      @BeforeException() throws({ decision }: JobFailure) {
        Object.assign(decision, { retry: false });
        throw new Error('hook broke');
      }
      @AroundException() rejects() {
        return Promise.reject(null);
      }
      @AroundException() hangs() {
        return new Promise(() => {});
      }
      @AroundException() twice(_: JobFailure, proceed: Proceed) {
        return Promise.all([proceed(), proceed()]);
      }
      @AfterException() after({ attempt }: JobFailure) {
        this.seen.push(attempt);
      }
    }
    const { app, jobs, admin, logs } = await boot([Rough], { hookTimeout: 30 });
    const { id } = await jobs.enqueue(Rough);
    await until(() => app.get(Rough).seen.length === 2);
    expect(await admin.get(id)).toMatchObject({ state: 'dead', attempts: 2 });
    expect(logs.join('\n')).toMatch(/Rough.throws threw: Error: hook broke[^]*Rough.hangs outlasted the hookTimeout/);
  });

  it('still let the job die when @OnDead or onFailure throws or hangs', async () => {
    class Rough extends Failing {
      @OnDead() throws() {
        throw new Error('no pager');
      }
      @OnDead() hangs() {
        return new Promise(() => {});
      }
    }
    const onFailure = () => Promise.reject(new Error('no tracker'));
    const { jobs, worker, logs } = await boot([Rough], { hookTimeout: 30, onFailure });
    await expect(jobs.wait((await jobs.enqueue(Rough)).id)).rejects.toMatchObject({ job: { attempts: 2 } });
    await worker.stop();
    expect(logs.join('\n')).toMatch(/no tracker[^]*no pager[^]*Rough.hangs outlasted[^]*no tracker/);
  });

  it('get the error of their own run, though runs fail side by side on one instance', async () => {
    @MaxRetry(0)
    class Crowded extends Failing {
      begun = 0;
      override perform(payload: unknown) {
        throw new Error(String(payload));
      }
      @BeforeException() waitForAll() {
        this.begun++;
        return until(() => this.begun === 3);
      }
      @AfterException() after({ payload, error }: JobFailure<string>) {
        this.seen.push(payload + (error as Error).message);
      }
    }
    const { app, jobs } = await boot([Crowded]);
    await jobs.enqueueMany(Crowded, ['a', 'b', 'c']);
    await until(() => app.get(Crowded).seen.length === 3);
    expect(new Set(app.get(Crowded).seen)).toEqual(new Set(['aa', 'bb', 'cc']));
  });

  it('pass the result to @OnSuccess, whose failure does not fail the job', async () => {
    class Fine extends Failing {
      override perform() {
        return 42;
      }
      @OnSuccess() done(result: number, job: JobContext) {
        this.seen.push(result, job.attempt);
        throw new Error('late');
      }
    }
    const { app, jobs } = await boot([Fine]);
    expect(await jobs.wait((await jobs.enqueue(Fine)).id)).toBe(42);
    expect(app.get(Fine).seen).toEqual([42, 1]);
  });

  it.each<[string, ClassDecorator, Partial<ClaimedJob>]>([
    ['Error', DiscardOn(Error), {}],
    ['Error', MaxRetry(9, { maxAge: 1 }), { firstDueAt: 0 }],
    ['PayloadError', Job({ schema: z.number() }), { payload: '"from an older release"' }],
    ['WorkerLostError', Job(), { losses: 5 }],
  ])('hear of a death by %s on the first run, whatever its reason (%#)', async (name, decorate, stored) => {
    class Aged extends SqliteAdapter {
      override async exchange(request: ExchangeRequest) {
        const reply = await super.exchange(request);
        return { ...reply, jobs: reply.jobs.map((job) => ({ ...job, ...stored })) };
      }
    }
    class Mourned extends Failing {
      @OnDead() dead({ error, attempt }: JobFailure) {
        this.seen.push((error as Error).name, attempt);
      }
      @AfterException() after({ decision }: JobFailure) {
        this.seen.push(decision.retry);
      }
    }
    decorate(Mourned);
    const { app, jobs, worker } = await boot([Mourned], { adapter: new Aged('memory:') });
    await expect(jobs.wait((await jobs.enqueue(Mourned, 1)).id)).rejects.toThrow(JobFailedError);
    await worker.stop();
    expect(app.get(Mourned).seen).toEqual([name, 1, false]);
  });

  it('run an overridden hook once', async () => {
    class Base extends Failing {
      @OnDead() dead() {
        this.seen.push('base');
      }
    }
    class Sub extends Base {
      @OnDead() override dead() {
        this.seen.push('sub');
      }
    }
    const { app, jobs } = await boot([Sub]);
    await expect(jobs.wait((await jobs.enqueue(Sub)).id)).rejects.toThrow(JobFailedError);
    expect(app.get(Sub).seen).toEqual(['sub']);
  });
});
