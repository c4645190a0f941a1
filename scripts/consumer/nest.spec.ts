// What leans on Nest's internals, on each major version that is supported.
import { expect, it } from '@jest/globals';
import { Module, UseInterceptors, UsePipes } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Test } from '@nestjs/testing';
import { Job, JobClient, JobContext, RetriableModule } from 'nestjs-retriable';
import { SqliteAdapter } from 'nestjs-retriable/sqlite';
import { EMPTY } from 'rxjs';

it.each(['onModuleInit', 'onApplicationBootstrap'])('closes the store when a module fails in %s', async (hook) => {
  const adapter = new SqliteAdapter('memory:');
  @Module({ imports: [RetriableModule.forRoot({ adapter })] })
  class Broken {
    async [hook]() {
      await adapter.get(['open']);
      throw new Error('No such table');
    }
  }
  const booting = NestFactory.createApplicationContext(Broken, { logger: false, abortOnError: false });
  await expect(booting).rejects.toThrow('No such table');
  await expect(adapter.get(['closed'])).rejects.toThrow('not open');
});

it("pipes only the payload, and tells an interceptor's empty Observable from a job's", async () => {
  @Job()
  @UsePipes({ transform: (value: number) => value * 2 })
  @UseInterceptors({ intercept: (_, next) => next.handle() })
  class Double {
    perform(value: number, job: JobContext) {
      return value ? [value, job.attempt] : EMPTY;
    }
  }
  @UseInterceptors({ intercept: () => EMPTY })
  class Skipped extends Double {}
  const imports = [RetriableModule.forRoot({ adapter: 'memory:', worker: false })];
  const app = await Test.createTestingModule({ imports, providers: [Double, Skipped] }).compile();
  app.useLogger(false);
  const jobs = (await app.init()).get(JobClient);
  expect([await jobs.performNow(Double, 21), await jobs.performNow(Double, 0)]).toEqual([[42, 1], undefined]);
  await expect(jobs.performNow(Skipped, 1)).rejects.toThrow('completed without a value');
  await app.close();
});
