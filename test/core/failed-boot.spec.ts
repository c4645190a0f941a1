import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, it } from '@jest/globals';
import { Inject, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { JobClient, RetriableModule } from 'nestjs-retriable';
import { SqliteAdapter } from 'nestjs-retriable/sqlite';
import { boot } from '../support/app.js';
import { jobOf } from '../support/job-of.js';
import { describeStores } from '../support/stores.js';

it.each([
  ['create', 'onModuleInit'],
  ['createApplicationContext', 'onModuleInit'],
  ['createApplicationContext', 'onApplicationBootstrap'],
] as const)('closes the store of an app from %s when another module fails in %s', async (factory, hook) => {
  const adapter = new SqliteAdapter('memory:');
  const Task = jobOf(() => 'ran');
  const neighbour = await boot([Task]);
  let enqueued: Promise<unknown> | undefined;
  @Module({ imports: [RetriableModule.forRoot({ adapter })], providers: [Task] })
  class Broken {
    constructor(@Inject(JobClient) private readonly jobs: JobClient) {}
    [hook]() {
      enqueued = this.jobs.enqueue(Task);
      throw new Error('No such table');
    }
  }
  const options = { logger: false, abortOnError: false } as const;
  const booting = factory === 'create' ? NestFactory.create(Broken, options) : NestFactory[factory](Broken, options);
  await expect(booting.then((app) => app.init())).rejects.toThrow('No such table');
  await expect(adapter.get(['x'])).rejects.toThrow('not open');
  expect(await enqueued).toMatchObject({ duplicate: false });
  expect(await neighbour.jobs.wait((await neighbour.jobs.enqueue(Task)).id)).toBe('ran');
});

describeStores(['redis'], 'a failed boot', (store) => {
  it('lets a process that only logs the error exit', async () => {
    const args = ['--import', 'tsx', 'test/core/failing-app.ts', store.fresh().adapter];
    const env = { ...process.env, TSX_TSCONFIG_PATH: 'test/tsconfig.json' };
    const { stdout } = await promisify(execFile)(process.execPath, args, { env, timeout: 20_000 });
    expect(stdout).toContain('No such table');
  });
});
