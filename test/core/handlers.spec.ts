import { AsyncLocalStorage } from 'node:async_hooks';
import { describe, expect, it } from '@jest/globals';
import { Catch, Inject, Injectable, Scope, UseGuards, UseInterceptors, UsePipes } from '@nestjs/common';
import type { CallHandler, ExecutionContext } from '@nestjs/common';
import { APP_FILTER, APP_GUARD, APP_INTERCEPTOR, APP_PIPE, REQUEST } from '@nestjs/core';
import { Test } from '@nestjs/testing';
import {
  AfterException,
  Backoff,
  Job,
  JobClient,
  JobContext,
  MaxRetry,
  RetriableModule,
  RetryInterceptor,
} from 'nestjs-retriable';
import { catchError, EMPTY, map, throwError } from 'rxjs';
import { boot } from '../support/app.js';
import { jobOf } from '../support/job-of.js';
import { until } from '../support/wait.js';

const run = async (jobs: JobClient, type: any, payload?: unknown) =>
  jobs.wait((await jobs.enqueue(type, payload as never)).id);

@Injectable()
class Trail {
  seen: unknown[] = [];
}

describe('a job as a Nest handler', () => {
  it('has its own guards, interceptors and pipes, with injection and the context type "job"', async () => {
    @Injectable()
    class Guard {
      constructor(private readonly trail: Trail) {}
      canActivate(context: ExecutionContext) {
        this.trail.seen.push(context.getType(), context.getClass().name, context.getArgByIndex(0));
        return true;
      }
    }
    class Wrap {
      intercept(_: ExecutionContext, next: CallHandler) {
        return next.handle().pipe(map((value) => [value]));
      }
    }
    @Job()
    @UseGuards(Guard)
    @UseInterceptors(RetryInterceptor, Wrap)
    class Enhanced {
      @UsePipes({ transform: (value: number) => value * 2 })
      perform(value: number, job: JobContext) {
        return `${value} on ${job.attempt}`;
      }
    }
    const { app, jobs } = await boot([Enhanced, Trail]);
    expect(await run(jobs, Enhanced, 21)).toEqual(['42 on 1']);
    expect(app.get(Trail).seen).toEqual(['job', 'Enhanced', 21]);
  });

  it("is never touched by the app's global enhancers", async () => {
    const touched: string[] = [];
    @Catch()
    class Swallow {
      catch() {
        touched.push('filter');
      }
    }
    @Job()
    @MaxRetry(0)
    @UseGuards({ canActivate: () => true })
    class Own {
      perform(value: string) {
        throw new Error(value);
      }
    }
    const { jobs } = await boot([
      Own,
      { provide: APP_GUARD, useValue: { canActivate: () => !touched.push('guard') } },
      { provide: APP_PIPE, useValue: { transform: () => touched.push('pipe') } },
      { provide: APP_INTERCEPTOR, useValue: { intercept: () => touched.push('interceptor') } },
      { provide: APP_FILTER, useClass: Swallow },
    ]);
    await expect(run(jobs, Own, 'mine')).rejects.toThrow('is dead: Error: mine');
    expect(touched).toEqual([]);
  });

  it('retries what its guard refuses, and adding RetryInterceptor again multiplies nothing', async () => {
    let asked = 0;
    @Job()
    @MaxRetry(2)
    @Backoff({ delay: 0 })
    @UseGuards({ canActivate: () => ++asked < 0 })
    @UseInterceptors(RetryInterceptor)
    class Guarded {
      perform() {}
    }
    const { jobs } = await boot([Guarded]);
    await expect(run(jobs, Guarded)).rejects.toThrow('ForbiddenException');
    expect(asked).toBe(3);
  });

  it('fails when its Observable errors, or when an interceptor ends it with no value', async () => {
    @Job()
    @MaxRetry(0)
    class Streams {
      async perform() {
        return throwError(() => new Error('in the stream'));
      }
    }
    @UseInterceptors({ intercept: () => EMPTY })
    class Skipped extends Streams {}
    @UseInterceptors({ intercept: (_: unknown, next: CallHandler) => next.handle().pipe(catchError(() => EMPTY)) })
    class Swallowed extends Streams {}
    const { jobs } = await boot([Streams, Skipped, Swallowed]);
    await expect(run(jobs, Streams)).rejects.toThrow('in the stream');
    for (const type of [Skipped, Swallowed]) {
      await expect(run(jobs, type)).rejects.toThrow('An interceptor of this job completed without a value');
    }
  });

  it.each<[string, ClassDecorator]>([
    ['no enhancer', Job()],
    ['a guard', UseGuards({ canActivate: () => true })],
    ['an interceptor', UseInterceptors(RetryInterceptor)],
  ])('succeeds when its own Observable is empty, behind %s', async (_, enhancer) => {
    const Task = jobOf(async () => EMPTY, MaxRetry(0), enhancer);
    const { jobs } = await boot([Task]);
    await expect(run(jobs, Task)).resolves.toBeUndefined();
  });

  it('gets an instance for each run in request scope, which its hooks share and subclasses inherit', async () => {
    @Job({ scope: Scope.REQUEST })
    @MaxRetry(1)
    @Backoff({ delay: 0 })
    @UseGuards({ canActivate: () => true })
    class Scoped {
      runs = 0;
      constructor(
        @Inject(REQUEST) private readonly request: JobContext,
        private readonly trail: Trail,
      ) {}
      perform() {
        throw new Error(`run ${++this.runs}`);
      }
      @AfterException() after() {
        this.trail.seen.push([this.runs, this.request.attempt]);
      }
    }
    @Job()
    class Heir extends Scoped {}
    const { app, jobs } = await boot([Heir, Trail]);
    await jobs.enqueue(Heir);
    await until(() => app.get(Trail).seen.length === 2);
    expect(app.get(Trail).seen).toEqual([
      [1, 1],
      [1, 2],
    ]);
  });

  it('keeps its decorators when a test overrides it', async () => {
    @Job({ name: 'real' })
    @MaxRetry(1)
    @Backoff({ delay: 0 })
    class Real {
      perform() {}
      @AfterException() after() {}
    }
    const app = await Test.createTestingModule({
      imports: [RetriableModule.forRoot({ adapter: 'memory:' })],
      providers: [Real],
    })
      .overrideProvider(Real)
      .useValue({
        perform: (_: unknown, job: JobContext) => (job.attempt < 2 ? Promise.reject(new Error()) : job.name),
      })
      .compile();
    await app.init();
    expect(await run(app.get(JobClient), Real).finally(() => app.close())).toBe('real');
  });

  it('can be declared by calling the decorators, or with policy decorators alone', async () => {
    class Foreign {
      perform() {
        return 'by hand';
      }
    }
    Job()(Foreign);
    @Injectable()
    @MaxRetry(3)
    class Bare {
      perform(_: unknown, job: JobContext) {
        return job.maxRetry;
      }
    }
    const { jobs } = await boot([Foreign, Bare]);
    expect([await run(jobs, Foreign), await run(jobs, Bare)]).toEqual(['by hand', 3]);
  });

  it('does not run in the async context of the request that enqueued it', async () => {
    const tenant = new AsyncLocalStorage<string>();
    @Job()
    class Peek {
      perform() {
        return tenant.getStore() ?? 'none';
      }
    }
    const { jobs } = await boot([Peek]);
    await run(jobs, Peek);
    expect(await tenant.run('acme', () => run(jobs, Peek))).toBe('none');
    expect(
      await tenant.run('acme', async () => jobs.wait((await jobs.enqueue(Peek, undefined, { delay: 20 })).id)),
    ).toBe('none');
  });
});
