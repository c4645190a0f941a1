import type { Database } from 'better-sqlite3';
import { ConfigurationError } from '../../policy/errors.js';
import type { AdapterContext } from '../job-adapter.js';
import { Notices } from './notices.js';
import { fileOf, prepareStore, type Driver } from './opening.js';
import { connection, type SqliteAdapterOptions } from './options.js';
import { Presence } from './presence.js';
import { Sql } from './sql.js';
import { Turns } from './turns.js';
import { Write } from './write.js';

/** One namespace of one database, while it is open. */
export class Store {
  readonly sql: Sql;
  readonly notices: Notices;
  readonly presence: Presence;
  /** The `limits` objects that exchanges have brought. */
  readonly knownLimits = new WeakSet<object>();
  private readonly turns: Turns;
  private readonly file: string | undefined;
  private readonly borrowed = new WeakMap<Database, Sql>();

  constructor(
    db: Database,
    private readonly location: string,
    readonly context: AdapterContext,
    private readonly options: SqliteAdapterOptions,
  ) {
    const { namespace } = context;
    this.file = fileOf(db);
    this.sql = new Sql(db, namespace);
    this.turns = new Turns(location, options.database);
    this.notices = new Notices(this.sql, this.file, namespace);
    this.presence = new Presence(db.constructor as Driver, this.file, namespace);
  }

  prepare(): Promise<void> {
    const app = this.options.database as Database | undefined;
    return this.turns.write(() => prepareStore(this.sql, this.file ?? this.location, this.context, app));
  }

  /** Runs `work` on one snapshot. */
  read<Result>(work: (sql: Sql, now: number) => Result): Promise<Result> {
    return this.turns.read(() => this.sql.atomically(() => work(this.sql, this.now()), 'BEGIN'));
  }

  /** Runs `work` in a transaction of its own, and resolves once that is on disk. */
  write<Result>(work: (write: Write) => Result, deadline?: number): Promise<Result> {
    return this.turns.write(() => this.transact(this.sql, work), deadline);
  }

  /** Runs `work` on the app's connection, before returning: a better-sqlite3 transaction cannot await. */
  async writeIn<Result>(transaction: unknown, work: (write: Write) => Result): Promise<Result> {
    const db = connection(transaction, 'The option "transaction"') as Database;
    const sql = this.borrowed.get(db) ?? this.borrow(db);
    if (!db.inTransaction) {
      throw new ConfigurationError(
        'The option "transaction" is a connection with no open transaction. A job with an async schema is written ' +
          'later than its enqueue: use BEGIN, await the enqueue, then COMMIT.',
      );
    }
    try {
      return this.transact(sql, work);
    } catch (error) {
      throw this.turns.explain(error);
    }
  }

  close(): void {
    this.turns.close();
    this.notices.close();
    this.presence.close();
    if (this.file) this.sql.db.close();
  }

  /** SQLite reads the system's clock itself, so an app that replaces `Date` cannot skew the store. */
  private now(): number {
    return Math.floor(this.options.now?.() ?? this.sql.value(`SELECT round(unixepoch('subsec') * 1000)`)!);
  }

  private transact<Result>(sql: Sql, work: (write: Write) => Result): Result {
    const [write, result] = sql.atomically(() => {
      const write = new Write(sql, this.now());
      const result = work(write);
      write.finish();
      return [write, result] as const;
    });
    // What the app has yet to commit is found by the poll, once it has.
    if (sql.db === this.sql.db) this.notices.announce(write);
    return result;
  }

  private borrow(db: Database): Sql {
    if (db !== this.sql.db && (!this.file || fileOf(db) !== this.file)) {
      throw new ConfigurationError(
        `The option "transaction" is a connection to ${db.name}, but jobs are stored in ${this.location}. ` +
          "Keep them in the app's database: new SqliteAdapter({ database }).",
      );
    }
    const sql = new Sql(db, this.context.namespace);
    this.borrowed.set(db, sql);
    return sql;
  }
}
