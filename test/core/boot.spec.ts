import { describe, expect, it } from '@jest/globals';
import { Module, UseFilters } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { Backoff, Job, JobAdmin, JobClient, JobLimit, MaxRetry, Recurring, RetryOn } from 'nestjs-retriable';
import { JobAdapter, RetriableModule, UnsupportedAdapterError, type RetriableOptions } from 'nestjs-retriable';
import { BeanstalkAdapter } from 'nestjs-retriable/beanstalk';
import { BullMqAdapter } from 'nestjs-retriable/bullmq';
import { InlineAdapter } from 'nestjs-retriable/inline';
import { PostgresAdapter } from 'nestjs-retriable/postgres';
import { RedisAdapter } from 'nestjs-retriable/redis';
import { SqliteAdapter } from 'nestjs-retriable/sqlite';
import { z } from 'zod';
import { loadDriver } from '../../src/adapter/load-driver.js';
import { boot } from '../support/app.js';
import { until } from '../support/wait.js';

function jobWith(...decorators: ClassDecorator[]) {
  class Subject {
    perform(value?: unknown) {
      if (value instanceof Date) throw new RangeError('no dates');
      return value;
    }
  }
  for (const decorate of [Job(), ...decorators]) decorate(Subject);
  return Subject;
}

describe('boot', () => {
  it('throws when a job may retry and the adapter cannot', async () => {
    const failure = boot([jobWith()], { adapter: 'inline:' });
    await expect(failure).rejects.toThrow(UnsupportedAdapterError);
    await expect(failure).rejects.toThrow(/Subject needs retries.*inline adapter.*sqlite, postgres, redis/);
  });

  it.each<[string, ClassDecorator, RetriableOptions]>([
    ['The job Subject needs retries', RetryOn(Error, { maxRetry: 1 }), {}],
    ['The job Subject needs priorities', Job({ priority: 1 }), {}],
    ['The job Subject needs delayed jobs', Job({ delay: '1s' }), {}],
    ['The job Subject needs unique jobs', Job({ unique: String }), {}],
    ['The job Subject needs concurrency limits', JobLimit({ concurrency: 1 }), {}],
    ['The job Subject needs recurring jobs', Recurring('* * * * *'), {}],
    ['RetriableModule needs retention rules', Job(), { retention: { dead: { count: 1 } } }],
    ['RetriableModule needs maxPending', Job(), { maxPending: { default: 1 } }],
  ])('throws when %s, and the adapter lacks that', async (message, decorator, options) => {
    const failure = boot([jobWith(MaxRetry(0), decorator)], { ...options, adapter: 'inline:' });
    await expect(failure).rejects.toThrow(UnsupportedAdapterError);
    await expect(failure).rejects.toThrow(new RegExp(`^${message}.*Adapters that do: sqlite, postgres, redis`));
  });

  it('runs a job that never retries in its caller, on the inline adapter', async () => {
    const Once = jobWith(MaxRetry(0));
    const { jobs, admin } = await boot([Once], { adapter: 'inline:' });
    await expect(jobs.enqueue(Once, 1)).resolves.toMatchObject({ duplicate: false });
    await expect(jobs.enqueue(Once, new Date())).rejects.toThrow(RangeError);
    await expect(jobs.enqueue(Once, 1, { delay: '1s' })).rejects.toThrow(UnsupportedAdapterError);
    await expect(admin.get('x')).rejects.toThrow(UnsupportedAdapterError);
  });

  it.each<[object, string | RegExp]>([
    [{ defaults: { maxRetries: 3 } }, /Unknown option "maxRetries".*Did you mean "maxRetry"\?/],
    [{ worker: { concurrency: 0 } }, 'worker.concurrency must be a whole number'],
    [{ worker: { shutdownTimeout: 'soon' } }, 'must be a duration'],
    [{ worker: { queues: [] } }, 'worker: false'],
    [{ retention: { completed: '1h' } }, '0 or { age, count }'],
    [{ namespace: 'a b' }, 'letters, digits'],
    [{ adapter: undefined }, 'Is its environment variable set?'],
    [{ adapter: ' ' }, 'is empty'],
    [{ adapter: './jobs.sqlite' }, 'has no scheme'],
    [{ adapter: SqliteAdapter }, 'an instance of a JobAdapter'],
    [
      { adapter: 'postgress://u:hunter2@127.0.0.1/db' },
      /^Unknown adapter URL scheme "postgress:". Did you mean "postgres:"\?$/,
    ],
  ])('refuses the options %j', async (options, message) => {
    await expect(boot([], options)).rejects.toThrow(message);
  });

  it.each<[string | RegExp, ClassDecorator]>([
    [/Unknown option "queu" in Subject: @Job. Did you mean "queue"/, Job({ queu: 'a' } as never)],
    ['@MaxRetry must be a whole number', MaxRetry(-1)],
    ['@Backoff', Backoff('sidekick' as never)],
    ['needs the option "maxRetry"', RetryOn(Error, {} as never)],
    ['limits nothing', JobLimit({})],
    ['cannot schedule "0 0 30 2 *"', Recurring('0 0 30 2 *')],
    ['Mars/Olympus', Recurring('* * * * *', { timeZone: 'Mars/Olympus' })],
    ['@Recurring: payload.f is a function', Recurring('* * * * *', { payload: { f() {} } })],
    ['has @UseFilters', UseFilters({ catch() {} })],
  ])('refuses a job with: %s', async (message, decorator) => {
    await expect(boot([jobWith(decorator)])).rejects.toThrow(message);
  });

  it('refuses two jobs of one name, a class without perform, and a second import', async () => {
    @Job()
    class Idle {}
    await expect(boot([jobWith(), jobWith()])).rejects.toThrow('Two jobs are named "Subject"');
    await expect(boot([Idle])).rejects.toThrow('Idle has no perform method');
    const again = RetriableModule.forRoot({ adapter: 'memory:' });
    await expect(boot([], {}, { imports: [again] })).rejects.toThrow('imported more than once');
  });

  it('refuses the default store in production', async () => {
    const before = process.env.NODE_ENV;
    process.env.NODE_ENV = 'production';
    const compiled = Test.createTestingModule({ imports: [RetriableModule.forRoot()] }).compile();
    await expect(compiled.finally(() => (process.env.NODE_ENV = before))).rejects.toThrow('NODE_ENV=production');
  });

  it('takes options from other providers, and an adapter instance', async () => {
    @Module({ providers: [{ provide: 'STORE', useValue: new SqliteAdapter('memory:') }], exports: ['STORE'] })
    class Config {}
    const Echo = jobWith();
    const module = RetriableModule.forRootAsync({
      imports: [Config],
      inject: ['STORE'],
      useFactory: async (adapter: SqliteAdapter) => ({ adapter, defaults: { maxRetry: 4 } }),
    });
    const app = await (await Test.createTestingModule({ imports: [module], providers: [Echo] }).compile()).init();
    const jobs = app.get(JobClient);
    expect(await jobs.wait((await jobs.enqueue(Echo, 'hi')).id)).toBe('hi');
    expect(app.get(JobAdmin).definitions()).toMatchObject([{ name: 'Subject', queue: 'default', maxRetry: 4 }]);
    await app.close();
  });

  it('takes options from a class', async () => {
    class Options {
      createRetriableOptions = () => ({ adapter: 'inline:' });
    }
    const app = await Test.createTestingModule({
      imports: [RetriableModule.forRootAsync({ useClass: Options })],
    }).compile();
    expect(app.get(JobAdapter)).toBeInstanceOf(InlineAdapter);
  });

  // None of them is opened.
  it.each([
    ['sqlite:./a.sqlite', SqliteAdapter],
    ['memory:', SqliteAdapter],
    ['postgres://127.0.0.1/db', PostgresAdapter],
    ['postgresql://127.0.0.1/db', PostgresAdapter],
    ['redis://127.0.0.1', RedisAdapter],
    ['rediss://127.0.0.1', RedisAdapter],
    ['beanstalk://127.0.0.1', BeanstalkAdapter],
    ['bullmq+redis://127.0.0.1', BullMqAdapter],
    ['inline:', InlineAdapter],
  ])('picks the adapter for %s', async (adapter, type) => {
    const app = await Test.createTestingModule({ imports: [RetriableModule.forRoot({ adapter })] }).compile();
    expect(app.get(JobAdapter)).toBeInstanceOf(type);
  });

  it('gives the command that installs a missing driver', async () => {
    const name = 'a-driver-that-is-not-installed';
    await expect(loadDriver(name, () => import(name))).rejects.toThrow(`Run: npm install ${name}`);
  });

  it('logs where jobs are stored, and reads a URL with the quotes of an env file', async () => {
    const { logs } = await boot([], { adapter: '"memory:"\r' });
    expect(logs.join()).toMatch(/Jobs are stored in .*memory/);
  });

  it('logs what a worker serves, and what a shutdown waits for', async () => {
    class Slow {
      async perform(_: unknown, job: { closing: boolean }) {
        await until(() => job.closing);
      }
    }
    Job({ queue: 'mail' })(Slow);
    const { jobs, worker, logs } = await boot([Slow], { worker: { concurrency: 3 } });
    await jobs.enqueue(Slow, {});
    await until(() => worker.status().running === 1);
    await worker.stop();
    expect(logs.join()).toMatch(/serves mail \(3 at a time\).*waits for its running jobs: 1/);
  });

  it('gives a subclass all but the name, the aliases and the schedule', async () => {
    const Parent = jobWith(
      Job({ name: 'p', aliases: ['old'], queue: 'q', priority: 1 }),
      MaxRetry(2),
      Recurring('0 0 * * *'),
    );
    Job({ timeout: '5s', pick: ['id'], unique: ({ id }) => id, schema: z.object({ id: z.number() }) })(Parent);
    JobLimit({ concurrency: 2 })(Parent);
    @Job({ priority: 9 })
    class Child extends Parent {}
    const { admin, jobs } = await boot([Child]);
    expect(admin.definitions()).toMatchObject([
      { name: 'Child', aliases: [], queue: 'q', priority: 9, maxRetry: 2, schedules: [] },
    ]);
    expect(admin.definitions()).toMatchObject([{ timeoutMs: 5000, limit: { concurrency: 2 } }]);
    const job = await admin.get((await jobs.enqueue(Child, { id: 1, secret: 's' })).id);
    expect([job!.payload, job!.unique]).toEqual([{ id: 1 }, '1']);
    await expect(jobs.enqueue(Child, {})).rejects.toThrow('fails its schema');
  });
});
