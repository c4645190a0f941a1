import { expect, it } from '@jest/globals';
import { Injectable, UseInterceptors, type CallHandler, type INestApplicationContext, type Type } from '@nestjs/common';
import { ExternalContextCreator } from '@nestjs/core';
import {
  AfterException,
  AroundException,
  Backoff,
  Job,
  JobFailure,
  MaxRetry,
  RetryInterceptor,
} from 'nestjs-retriable';
import { catchError } from 'rxjs';
import { boot } from '../support/app.js';
import { bootVirtual, outcomes } from '../testing/support.js';

/** The `consume` method, as Nest builds a handler of messages. */
function handlerOf(app: INestApplicationContext, type: Type) {
  const instance = app.get(type);
  const none = undefined;
  return app
    .get(ExternalContextCreator)
    .create(instance, instance.consume, 'consume', none, none, none, none, none, 'rpc');
}

it('retries a handler that is not HTTP, as Nest builds it for messages and resolvers', async () => {
  const payloads: unknown[] = [];
  @Injectable()
  class Consumer {
    @UseInterceptors(RetryInterceptor)
    @Backoff({ delay: 0 })
    consume(message: string) {
      if (payloads.length < 2) throw new Error('down');
      return `got ${message}`;
    }

    @AfterException() note({ payload }: JobFailure) {
      payloads.push(payload);
    }
  }
  const { app } = await boot([Consumer]);
  const handler = handlerOf(app, Consumer);
  expect([await handler('mail'), payloads]).toEqual(['got mail', ['mail', 'mail']]);
});

it('changes nothing when it is put on a job', async () => {
  let runs = 0;
  @Job()
  @MaxRetry(1)
  @UseInterceptors(RetryInterceptor)
  class Send {
    perform() {
      throw new Error(`down ${++runs}`);
    }
  }
  const { jobs, tester } = await bootVirtual([Send]);
  await jobs.enqueue(Send);
  expect([outcomes(await tester.drain()), runs]).toEqual([['retry', 'dead'], 2]);
});

it('retries once over when it stands twice on a handler, and afresh when an outer interceptor calls again', async () => {
  let calls = 0;
  const twice = { intercept: (_: unknown, next: CallHandler) => next.handle().pipe(catchError(() => next.handle())) };
  @Injectable()
  @UseInterceptors(twice, RetryInterceptor)
  class Consumer {
    @UseInterceptors(RetryInterceptor)
    @MaxRetry(2)
    @Backoff({ delay: 0 })
    consume() {
      throw new Error(`down ${++calls}`);
    }
  }
  const { app } = await boot([Consumer]);
  await expect(handlerOf(app, Consumer)()).rejects.toThrow(/^down 6$/);
});

it("waits for a handler's hook for the module's hookTimeout", async () => {
  @Injectable()
  @UseInterceptors(RetryInterceptor)
  @MaxRetry(0)
  class Consumer {
    consume() {
      throw new Error('down');
    }
    @AfterException() hang() {
      return new Promise(() => {});
    }
  }
  const { app, logs } = await boot([Consumer], { hookTimeout: 20 });
  await expect(handlerOf(app, Consumer)()).rejects.toThrow('down');
  expect(logs.join()).toContain('outlasted the hookTimeout of 20 ms');
});

it.each([
  [30_000, true],
  [30_001, false],
])('decides on an error that asks for %d ms: retry is %p', async (retryAfterMs, retry) => {
  const decisions: unknown[] = [];
  @Injectable()
  @UseInterceptors(RetryInterceptor)
  class Consumer {
    consume() {
      throw Object.assign(new Error('busy'), { retryAfterMs });
    }
    @AroundException() noteAndStop({ decision }: JobFailure) {
      decisions.push(decision);
    }
  }
  const { app } = await boot([Consumer]);
  await expect(handlerOf(app, Consumer)()).rejects.toThrow('busy');
  expect(decisions).toMatchObject([{ retry }]);
});

it("gives a handler's hooks its earlier errors, and says which attempt is the last", async () => {
  const seen: unknown[] = [];
  @Injectable()
  @UseInterceptors(RetryInterceptor)
  @MaxRetry(1)
  @Backoff({ delay: 0 })
  class Consumer {
    consume() {
      throw new Error('down');
    }
    @AfterException() note({ job }: JobFailure) {
      seen.push([job.name, job.isLastAttempt, job.errors.map(({ message }) => message)]);
    }
  }
  const { app } = await boot([Consumer]);
  await expect(handlerOf(app, Consumer)()).rejects.toThrow('down');
  expect(seen).toEqual([
    ['Consumer.consume', false, []],
    ['Consumer.consume', true, ['down']],
  ]);
});
