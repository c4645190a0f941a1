import { ConfigurationError } from '../../policy/errors.js';
import { BUILT_IN_CAPABILITIES, type Capability } from '../capability.js';
import { MAX_BATCH } from '../contract/constants.js';
import type { InsertOptions, InsertResult, NewJob } from '../contract/inserting.js';
import type { Change, Inspection, Page, Selection, StoredJob, Tally } from '../contract/managing.js';
import type { ExchangeReply, ExchangeRequest, Heartbeat, HeartbeatReply } from '../contract/working.js';
import { JobAdapter, type AdapterContext, type Notice } from '../job-adapter.js';
import { requireOpen } from '../require-open.js';
import { loadDriver } from '../load-driver.js';
import { partlyStored } from '../partly-stored.js';
import { ReadyPoller } from '../ready-poller.js';
import { checkServer } from '../redis-connection/diagnosis.js';
import { Dialer } from '../redis-connection/dialer.js';
import { Link } from '../redis-connection/link.js';
import { requireCapability } from '../require-capability.js';
import { conditionsOf, tallyJobs } from '../selection.js';
import { checkExchange, checkInsert } from '../undeclared.js';
import { Broker } from './broker.js';
import { idOf, toBullJob, type BullJob } from './bull-job.js';
import { toSettings, type BullMqOptions, type BullMqSettings } from './bullmq.options.js';
import { Consumer } from './consumer.js';
import { loadBullMq } from './driver.js';
import { checkQueueName } from './queues.js';
import { countJobs, readJob, readPage } from './reading.js';
import { replay } from './replay.js';
import { Sweeper } from './sweeper.js';

/** Keeps jobs in BullMQ's queues, beside its own producers, workers and tools. Needs `bullmq` and `ioredis`. */
export class BullMqAdapter extends JobAdapter {
  readonly name = 'bullmq';
  readonly location: string;
  readonly capabilities: ReadonlySet<Capability> = new Set(BUILT_IN_CAPABILITIES.bullmq);
  override readonly maxExchanges = 2;
  // Both hold the password, and `#` keeps them out of a logged adapter.
  readonly #settings: BullMqSettings;
  #opened?: { broker: Broker; consumer: Consumer; sweeper: Sweeper };
  private readonly poller = new ReadyPoller(() => this.session.consumer.poll());

  constructor(options: string | BullMqOptions) {
    super();
    this.#settings = toSettings(options);
    this.location = `BullMQ on ${this.#settings.target.location}`;
  }

  async open(context: AdapterContext): Promise<void> {
    const bullmq = await loadBullMq();
    const ioredis = await loadDriver('ioredis', () => import('ioredis'));
    await this.close();
    const { target, lockDuration, stalledInterval } = this.#settings;
    const prefix = this.#settings.prefix ?? (context.namespace === 'retriable' ? 'bull' : context.namespace);
    const own = new Set(context.definitions.map(({ queue }) => queue));
    // BullMQ insists on this setting. The link never sends a command twice either way.
    const dialer = new Dialer(ioredis, { ...target, redis: { ...target.redis, maxRetriesPerRequest: null } }, prefix);
    const link = new Link((signal) => dialer.dial(signal));
    const broker = new Broker(link, bullmq, { prefix, lockDuration, stalledInterval, own }, this.location);
    this.#opened = { broker, consumer: new Consumer(broker), sweeper: new Sweeper() };
    try {
      await broker.call(async (queues) => {
        const { info } = link.current!;
        checkServer(info, this.location, context);
        if (info.cluster_enabled === '1' && !/\{[^}]+\}/.test(prefix)) {
          throw new ConfigurationError(`${this.location} needs a "prefix" in braces, such as '{bull}'.`);
        }
        await queues.register([...own]);
      });
    } catch (error) {
      await this.close();
      throw error;
    }
  }

  async close(): Promise<void> {
    const opened = this.#opened;
    this.#opened = undefined;
    this.poller.stop();
    opened?.consumer.holds.clear();
    await opened?.broker.close();
  }

  async insert(jobs: readonly NewJob[], options: InsertOptions): Promise<InsertResult[]> {
    checkInsert(this, jobs, options);
    const names = [...new Set(jobs.map(({ queue }) => queue))];
    names.forEach(checkQueueName);
    const stored: { index: number; id: string }[] = [];
    try {
      for (const name of names) {
        const indexes = [...jobs.keys()].filter((index) => jobs[index].queue === name);
        for (let start = 0; start < indexes.length; start += MAX_BATCH) {
          const batch = indexes.slice(start, start + MAX_BATCH);
          const added = await this.session.broker.call(async (queues) => {
            await queues.register([name]);
            const queue = await queues.queue(name);
            return queue.addBulk(batch.map((index) => toBullJob(queue, jobs[index])));
          });
          stored.push(...batch.map((index, at) => ({ index, id: idOf(added[at] as BullJob) })));
        }
      }
    } catch (cause) {
      throw partlyStored(jobs, stored, cause);
    }
    this.poller.notify(names);
    return stored.sort((a, b) => a.index - b.index).map(({ id }) => ({ id, duplicate: false }));
  }

  async exchange(request: ExchangeRequest): Promise<ExchangeReply> {
    checkExchange(this, request);
    const { starved, ...reply } = await this.session.consumer.exchange(request);
    if (request.wants.length > 0) this.poller.claimed(reply.jobs.length, starved);
    return reply;
  }

  async heartbeat({ worker, leaving, retention }: Heartbeat): Promise<HeartbeatReply> {
    const { broker, consumer, sweeper } = this.session;
    return broker.call(async (queues) => {
      if (leaving) await consumer.settle(queues, worker.id, consumer.holds.releasesOf(worker.id));
      const sweeps = (await queues.all(Object.keys(worker.queues))).flatMap((queue) => [
        sweeper.sweep(queue, 'completed', retention.completed, worker.names),
        sweeper.sweep(queue, 'failed', retention.dead, worker.names),
      ]);
      const more = (await Promise.all(sweeps)).includes(true);
      const pending = (await countJobs(queues, { state: 'pending' })).map(({ queue }) => queue);
      return { now: Date.now(), held: consumer.holds.heldBy(worker.id), queues: pending, ticks: {}, more };
    });
  }

  async get(ids: readonly string[]): Promise<StoredJob[]> {
    return this.session.broker.call(async (queues) => {
      const all = await queues.all();
      return (await Promise.all(ids.map((id) => readJob(all, id)))).filter((job) => job !== undefined);
    });
  }

  async query(selection: Selection, limit: number, cursor?: string): Promise<Page> {
    return this.session.broker.call((queues) => readPage(queues, selection, limit, cursor));
  }

  async tally(selection: Selection): Promise<Tally[]> {
    // Dead jobs are counted by their error, which BullMQ's own counts do not know.
    if (selection.state === 'dead' || conditionsOf(selection).some((condition) => condition !== 'queues')) {
      return tallyJobs(this.pages(selection));
    }
    return this.session.broker.call((queues) => countJobs(queues, selection));
  }

  async update(changes: readonly Change[]): Promise<string[]> {
    const replays = changes.filter((change) => change.type === 'replay');
    if (replays.length < changes.length) requireCapability(this, 'manage', 'This change');
    const homes = await this.session.broker.call(async (queues) => {
      await queues.register(replays.flatMap(({ queue }) => queue ?? []));
      const all = await queues.all();
      return Promise.all(replays.map((change) => replay(queues, all, change)));
    });
    this.poller.notify([...new Set(homes)].filter((queue) => queue !== undefined));
    return replays.filter((_, at) => homes[at] !== undefined).map(({ id }) => id);
  }

  async configure(name: string, { paused, ...limits }: Parameters<JobAdapter['configure']>[1]): Promise<void> {
    if (Object.keys(limits).length > 0) requireCapability(this, 'limits', 'This change of a queue');
    if (paused === undefined) return;
    await this.session.broker.call(async (queues) => {
      await queues.register([name]);
      await (await queues.queue(name))[paused ? 'pause' : 'resume']();
    });
  }

  async inspect(): Promise<Inspection> {
    const paused = await this.session.broker.call(async (queues) =>
      Promise.all((await queues.all()).map(async (queue) => ({ queue: queue.name, paused: await queue.isPaused() }))),
    );
    const queues = paused.filter((queue) => queue.paused);
    return { now: Date.now(), workers: [], queues, breakers: [], ticks: {}, throughput: [] };
  }

  async subscribe(listener: (notice: Notice) => void): Promise<() => void> {
    return this.poller.subscribe(listener);
  }

  private get session(): { broker: Broker; consumer: Consumer; sweeper: Sweeper } {
    return requireOpen(this.#opened, this.location);
  }

  private async *pages(selection: Selection): AsyncGenerator<StoredJob[]> {
    for (let page: Page | undefined; !page || page.cursor; yield page.jobs) {
      page = await this.query(selection, MAX_BATCH / 2, page?.cursor);
    }
  }
}
