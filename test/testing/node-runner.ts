import 'reflect-metadata';
import assert from 'node:assert/strict';
import { once } from 'node:events';
import { test } from 'node:test';
import { Test } from '@nestjs/testing';
import { Job, JobClient, type JobContext, MaxRetry, RetriableModule } from '../../src/index.js';
import { JobTester, TestAdapter } from '../../src/testing/index.js';

@Job({ timeout: '1h' })
@MaxRetry(2)
class Hang {
  perform(_: unknown, job: JobContext) {
    return once(job.signal, 'abort');
  }
}

await test('a job that hangs dies on virtual time, under mocked timers', { timeout: 40_000 }, async (context) => {
  context.mock.timers.enable();
  const imports = [RetriableModule.forRoot({ adapter: new TestAdapter() })];
  const app = await Test.createTestingModule({ imports, providers: [Hang] }).compile();
  await app.init();
  await app.get(JobClient).enqueue(Hang);
  const runs = await new JobTester(app).drain();
  await app.close();
  assert.deepEqual(
    runs.map((run) => run.outcome),
    ['retry', 'retry', 'dead'],
  );
});
