import { accessSync, constants, existsSync, realpathSync, statSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Database, Options } from 'better-sqlite3';
import { ConfigurationError } from '../../policy/errors.js';
import { suggest } from '../../policy/validation.js';
import type { AdapterContext } from '../job-adapter.js';
import { refuseNewer } from '../refuse-newer.js';
import { migrationSql, SCHEMA_VERSION, VERSIONS } from './schema.js';
import { codeOf, type Sql } from './sql.js';

export type Driver = new (path: string, options?: Options) => Database;

/** SQLite's smallest page. It would take a file of one byte for an empty database, and overwrite it. */
const SMALLEST_DATABASE = 512;

/** The real path of a connection's file, or `undefined` if it has none. */
export function fileOf(db: Database): string | undefined {
  const [{ file }] = db.pragma('database_list') as { file: string }[];
  return file ? realpathSync(file) : undefined;
}

/** Opens a file. It is never read through `fs`: closing any descriptor would drop this process's locks on it. */
export function openFile(Driver: Driver, path: string, create: boolean): Database {
  const folder = dirname(path);
  const stats = existsSync(path) ? statSync(path) : undefined;
  if (!stats && !create) throw new ConfigurationError(`There is no job store at ${path}. Check the path.`);
  if (!existsSync(folder)) {
    throw new ConfigurationError(`The folder ${folder} does not exist. Create it, or keep jobs at another path.`);
  }
  if (stats?.isDirectory()) {
    throw new ConfigurationError(`${path} is a folder. Name a file in it, such as jobs.sqlite.`);
  }
  if (stats && (!stats.isFile() || (stats.size > 0 && stats.size < SMALLEST_DATABASE))) throw notSqlite(path);
  try {
    if (create)
      for (const target of stats ? [path, dirname(realpathSync(path))] : [folder]) accessSync(target, constants.W_OK);
    return new Driver(path, { timeout: 0, fileMustExist: !create });
  } catch (cause) {
    if (!/^(SQLITE_|E[A-Z]+$)/.test(codeOf(cause))) throw cause;
    throw new ConfigurationError(
      `Cannot write to ${path} (${codeOf(cause)}). Let this user write to the file and its folder, or choose another path.`,
      { cause },
    );
  }
}

/**
 * Checks the database before changing anything, then sets it up and migrates it. It can be run again after
 * `SQLITE_BUSY`. `app` is the connection of an app that chose to keep jobs beside its own tables.
 */
export function prepareStore(sql: Sql, where: string, context: AdapterContext, app?: Database): void {
  const shared = app !== undefined;
  const version = checkedVersion(sql, where, context, shared);
  if (!sql.db.memory) {
    // In WAL mode the driver lowers a level that was never set, which would weaken the app's own commits.
    app?.pragma(`synchronous = ${Number(app.pragma('synchronous', { simple: true }))}`);
    if (sql.db.pragma('journal_mode = WAL', { simple: true }) !== 'wal') {
      throw new ConfigurationError(`${where} cannot use a write-ahead log. Keep it on a local disk.`);
    }
    // On macOS only `fullfsync` reaches the disk itself.
    sql.db.exec(`PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA temp_store = MEMORY;
      PRAGMA journal_size_limit = ${32 * 1024 * 1024}`);
  }
  if (version === SCHEMA_VERSION) return;
  sql.atomically(() => {
    // Another process may have got here first.
    const from = checkedVersion(sql, where, context, shared);
    if (from < SCHEMA_VERSION) sql.db.exec(migrationSql(context.namespace, from));
  });
}

function checkedVersion(sql: Sql, where: string, { namespace, create }: AdapterContext, shared: boolean): number {
  let tables: string[];
  try {
    tables = sql.column(`SELECT name FROM sqlite_schema WHERE type IN ('table', 'view') AND name NOT GLOB 'sqlite_*'`);
  } catch (error) {
    throw codeOf(error) === 'SQLITE_NOTADB' ? notSqlite(where) : error;
  }
  const ours = tables.includes(VERSIONS);
  if (!ours && tables.length > 0 && !shared) {
    throw new ConfigurationError(
      `${where} is another application's database: it has the table "${tables[0]}" and no jobs. Choose another ` +
        "path or, to share it on purpose, pass the app's connection: new SqliteAdapter({ database }).",
    );
  }
  const versions = new Map(ours ? sql.rows<[string, number]>(`SELECT namespace, version FROM ${VERSIONS}`) : []);
  const version = versions.get(namespace) ?? 0;
  refuseNewer(where, version, SCHEMA_VERSION);
  if (version === 0 && !create) {
    const hint = suggest(namespace, [...versions.keys()]) || 'Check the path.';
    throw new ConfigurationError(`${where} has no job store in the namespace "${namespace}". ${hint}`);
  }
  return version;
}

function notSqlite(path: string): ConfigurationError {
  return new ConfigurationError(`${path} is not a SQLite database. It was left as it is: choose another path.`);
}
