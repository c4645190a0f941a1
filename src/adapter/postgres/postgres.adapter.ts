import { Subject } from 'rxjs';
import { BUILT_IN_CAPABILITIES, type Capability } from '../capability.js';
import { callTimeoutMs, THROUGHPUT_MS } from '../contract/constants.js';
import type { InsertOptions, InsertResult, NewJob } from '../contract/inserting.js';
import type { Change, Inspection, Page, Selection, StoredJob, Tally } from '../contract/managing.js';
import type { ExchangeReply, ExchangeRequest, Heartbeat, HeartbeatReply } from '../contract/working.js';
import { JobAdapter, type AdapterContext, type Notice } from '../job-adapter.js';
import { loadDriver } from '../load-driver.js';
import { requireOpen } from '../require-open.js';
import { Bookmarks } from './bookmarks.js';
import { boot } from './boot.js';
import { Connections } from './connections.js';
import { exchange } from './exchange.js';
import { insert } from './insert.js';
import { applyChanges, getJobs, queryJobs } from './manage.js';
import { quoteSchema } from './migrations.js';
import { Poller } from './poller.js';
import { locationOf, toSettings, type PostgresAdapterOptions, type Settings } from './postgres.options.js';
import { Routines } from './routines.js';
import { Session, type Link } from './session.js';
import { Upkeep } from './upkeep.js';

interface Opened {
  routines: Routines;
  link: Link;
  notices: Subject<Notice>;
  /** By worker. */
  upkeeps: Map<string, Upkeep>;
}

/** Keeps jobs in a PostgreSQL schema, for workers on many machines. It needs the package `pg`. */
export class PostgresAdapter extends JobAdapter {
  readonly name = 'postgres';
  readonly location: string;
  readonly capabilities: ReadonlySet<Capability> = new Set(BUILT_IN_CAPABILITIES.postgres);
  override readonly maxExchanges = 2;

  // Private in fact, so that logging the adapter shows no password.
  readonly #settings: Settings;
  #opened?: Opened;
  private bookmarks = new Bookmarks([]);

  constructor(options: string | PostgresAdapterOptions);
  constructor(url: string, options?: Omit<PostgresAdapterOptions, 'url' | 'pool'>);
  constructor(target: string | PostgresAdapterOptions, options?: PostgresAdapterOptions) {
    super();
    this.#settings = toSettings(target, options);
    this.location = locationOf(this.#settings);
  }

  async open(context: AdapterContext): Promise<void> {
    const schema = quoteSchema(context.namespace);
    const { default: driver } = await loadDriver('pg', () => import('pg'));
    await this.close();
    const connections = new Connections(driver, this.#settings, this.location);
    const notices = new Subject<Notice>();
    const emit = (notice: Notice, priority?: number): void => {
      if (notice.type === 'ready') for (const queue of notice.queues ?? []) this.bookmarks.hear(queue, priority);
      notices.next(notice);
    };
    try {
      const { pooled } = await boot(connections, this.#settings, context);
      const link =
        !pooled || this.#settings.directUrl
          ? new Session(connections, schema, this.location, emit)
          : new Poller(connections, schema, this.#settings.pollInterval, emit);
      this.#opened = { routines: new Routines(connections, schema, pooled), link, notices, upkeeps: new Map() };
    } catch (error) {
      await connections.close();
      throw error;
    }
  }

  async close(): Promise<void> {
    const opened = this.#opened;
    this.#opened = undefined;
    opened?.notices.complete();
    this.bookmarks = new Bookmarks([]);
    opened?.link.close();
    await opened?.routines.connections.close();
  }

  async insert(jobs: readonly NewJob[], options: InsertOptions): Promise<InsertResult[]> {
    return insert(this.use().routines, jobs, options);
  }

  async exchange(request: ExchangeRequest): Promise<ExchangeReply> {
    if (this.bookmarks.names !== request.names) this.bookmarks = new Bookmarks(request.names);
    const { routines, upkeeps } = this.use();
    return exchange(routines, this.bookmarks, upkeeps.get(request.worker), request);
  }

  async heartbeat({ worker, ...beat }: Heartbeat): Promise<HeartbeatReply> {
    const { routines, link, upkeeps } = this.use();
    const deadline = performance.now() + callTimeoutMs();
    const present = !beat.leaving && (await link.show(worker.id, true));
    if (!upkeeps.has(worker.id)) upkeeps.set(worker.id, new Upkeep());
    const reply = await upkeeps.get(worker.id)!.beat(worker, beat, (request) => {
      const values = [JSON.stringify({ ...request, present }), '', JSON.stringify(worker)];
      return routines.text('heartbeat', 'heartbeat', values, deadline - performance.now());
    });
    if (beat.leaving) {
      upkeeps.delete(worker.id);
      await link.show(worker.id, false);
    }
    return reply;
  }

  async get(ids: readonly string[]): Promise<StoredJob[]> {
    return getJobs(this.use().routines, ids);
  }

  async query(selection: Selection, limit: number, cursor?: string): Promise<Page> {
    return queryJobs(this.use().routines, selection, limit, cursor);
  }

  async tally(selection: Selection): Promise<Tally[]> {
    return this.use().routines.json('tally', selection);
  }

  async update(changes: readonly Change[]): Promise<string[]> {
    return applyChanges(this.use().routines, changes);
  }

  async configure(queue: string, settings: Parameters<JobAdapter['configure']>[1]): Promise<void> {
    await this.use().routines.json('configure', { ...settings, queue });
  }

  async inspect(): Promise<Inspection> {
    return this.use().routines.json('inspect', { throughputMs: THROUGHPUT_MS });
  }

  async subscribe(listener: (notice: Notice) => void): Promise<() => void> {
    const { link, notices } = this.use();
    await link.start();
    const subscription = notices.subscribe(listener);
    return () => subscription.unsubscribe();
  }

  private use(): Opened {
    return requireOpen(this.#opened, this.location);
  }
}
