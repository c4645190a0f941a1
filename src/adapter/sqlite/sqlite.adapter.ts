import type { Database } from 'better-sqlite3';
import { ConfigurationError } from '../../policy/errors.js';
import { BUILT_IN_CAPABILITIES, type Capability } from '../capability.js';
import type { InsertOptions, InsertResult, NewJob } from '../contract/inserting.js';
import type { Change, Inspection, Page, Selection, StoredJob, Tally } from '../contract/managing.js';
import type { ExchangeReply, ExchangeRequest, Heartbeat, HeartbeatReply } from '../contract/working.js';
import { JobAdapter, type AdapterContext, type Notice } from '../job-adapter.js';
import { loadDriver } from '../load-driver.js';
import { requireOpen } from '../require-open.js';
import { applyChanges, configureQueue } from './changing.js';
import { checkDriver } from './driver.js';
import { exchange } from './exchanging.js';
import { insertJobs } from './inserting.js';
import { fileOf, openFile, type Driver } from './opening.js';
import { MEMORY, readOptions, type SqliteAdapterOptions } from './options.js';
import { inspect, loadJobs } from './reading.js';
import { Search } from './searching.js';
import { Store } from './store.js';
import { deadlineFor } from './turns.js';
import { heartbeat } from './upkeep.js';
import type { Write } from './write.js';

/** Keeps jobs in a SQLite file, which the processes of one machine can share, or in memory. */
export class SqliteAdapter extends JobAdapter {
  readonly name: string = 'sqlite';
  readonly location: string;
  readonly capabilities: ReadonlySet<Capability> = new Set(BUILT_IN_CAPABILITIES.sqlite);
  readonly #options: SqliteAdapterOptions;
  #store?: Store;
  /** It outlives `close`, as a file would, and goes with the adapter. */
  #memory?: Database;

  /** Takes `'sqlite:PATH'`, `'memory:'` or options. Nothing is opened yet. */
  constructor(options: string | SqliteAdapterOptions) {
    super();
    this.#options = readOptions(options);
    const { path, database } = this.#options;
    const file = database ? fileOf(database as Database) : path;
    this.location = !file || file === MEMORY ? 'memory:' : `sqlite:${file}`;
  }

  async open(context: AdapterContext): Promise<void> {
    if (this.#store) {
      const { namespace } = this.#store.context;
      if (namespace === context.namespace) return;
      throw new ConfigurationError(
        `This adapter is open in the namespace "${namespace}". Make one for each namespace.`,
      );
    }
    const store = new Store(await this.#connect(context.create), this.location, context, this.#options);
    try {
      await store.prepare();
    } catch (error) {
      store.close();
      throw error;
    }
    // Two calls may have overlapped.
    if (this.#store) store.close();
    else this.#store = store;
  }

  async close(): Promise<void> {
    this.#store?.close();
    this.#store = undefined;
  }

  async insert(jobs: readonly NewJob[], options: InsertOptions): Promise<InsertResult[]> {
    const work = (write: Write): InsertResult[] => insertJobs(write, jobs, options);
    if (options.transaction === undefined) return this.#opened().write(work, deadlineFor(jobs.length));
    return this.#opened().writeIn(options.transaction, work);
  }

  async exchange(request: ExchangeRequest): Promise<ExchangeReply> {
    return exchange(this.#opened(), request);
  }

  async heartbeat(beat: Heartbeat): Promise<HeartbeatReply> {
    const store = this.#opened();
    return store.write((write) => heartbeat(write, beat, store.presence));
  }

  async get(ids: readonly string[]): Promise<StoredJob[]> {
    return this.#opened().read((sql) => loadJobs(sql, 'id', ids));
  }

  async query(selection: Selection, limit: number, cursor?: string): Promise<Page> {
    const store = this.#opened();
    const search = new Search(store.sql, selection, cursor);
    const page: Page = { jobs: [] };
    while (!(await store.read(() => search.fill(page, limit))));
    return page;
  }

  async tally(selection: Selection): Promise<Tally[]> {
    const store = this.#opened();
    const search = new Search(store.sql, selection);
    const tallies = new Map<string, Tally>();
    while (!search.done) await store.read((_, now) => search.count(tallies, now));
    return [...tallies.values()];
  }

  async update(changes: readonly Change[]): Promise<string[]> {
    return this.#opened().write((write) => applyChanges(write, changes));
  }

  async configure(queue: string, settings: Parameters<JobAdapter['configure']>[1]): Promise<void> {
    return this.#opened().write((write) => configureQueue(write, queue, settings));
  }

  async inspect(): Promise<Inspection> {
    return this.#opened().read(inspect);
  }

  async subscribe(listener: (notice: Notice) => void): Promise<() => void> {
    return this.#opened().notices.subscribe(listener);
  }

  #opened(): Store {
    return requireOpen(this.#store, this.location);
  }

  async #connect(create: boolean): Promise<Database> {
    const { path, database } = this.#options;
    if (database) {
      // A second connection keeps our settings and commits apart from the app's. It must come from the app's copy of
      // the driver: two copies of SQLite in one process drop each other's locks.
      const file = fileOf(database as Database);
      return file ? openFile(database.constructor as Driver, file, create) : (database as Database);
    }
    const Driver = checkDriver((await loadDriver('better-sqlite3', () => import('better-sqlite3'))).default);
    return path === MEMORY ? (this.#memory ??= new Driver(MEMORY)) : openFile(Driver, path!, create);
  }
}
