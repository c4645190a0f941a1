import { ConfigurationError } from '../../policy/errors.js';
import type { AdapterContext } from '../job-adapter.js';
import { refuseNewer } from '../refuse-newer.js';
import type { Connections } from './connections.js';
import { reasonOf, sqlState } from './failures.js';
import { migrationSql, quoteSchema, SCHEMA_VERSION } from './migrations.js';
import { checkDirectUrl, isPooled } from './pooler.js';
import type { Settings } from './postgres.options.js';

const OLDEST_SERVER = 13;
const MIGRATION_MS = 60_000;
// A table, a type, a function or an index of the same name.
const NAME_TAKEN = /^(42P07|42710|42723)/;

interface Server {
  major: number;
  encoding: string;
  standby: boolean;
  fsync: string;
  synchronous_commit: string;
  has_schema: boolean;
}

/** Checks the server and brings the schema up to date. */
export async function boot(
  connections: Connections,
  settings: Settings,
  context: AdapterContext,
): Promise<{ pooled: boolean }> {
  const { namespace, logger } = context;
  const [server] = await connections.query<Server>(
    'general',
    `select current_setting('server_version_num')::integer / 10000 as major,
      current_setting('server_encoding') as encoding, pg_is_in_recovery() as standby, current_setting('fsync') as fsync,
      current_setting('synchronous_commit') as synchronous_commit,
      exists (select from pg_tables where schemaname = $1 and tablename = 'retriable_schema') as has_schema`,
    [namespace],
  );
  checkServer(server);
  for (const setting of ['fsync', 'synchronous_commit'] as const) {
    if (server[setting] === 'off') {
      logger.warn(`PostgreSQL has ${setting} = off, so a crash of the server can lose acknowledged jobs. Turn it on.`);
    }
  }

  const read = `select version from ${quoteSchema(namespace)}.retriable_schema`;
  const version = server.has_schema ? (await connections.query<{ version: number }>('general', read))[0].version : 0;
  refuseNewer(`The schema "${namespace}"`, version, SCHEMA_VERSION);
  if (version === 0 && !context.create) {
    throw new ConfigurationError(`This database has no job store "${namespace}". Check the URL and the namespace.`);
  }
  if (version < SCHEMA_VERSION) await migrate(connections, settings, namespace);

  if (settings.directUrl) await checkDirectUrl(connections);
  const pooled = await connections.use('general', isPooled);
  if (pooled && !settings.directUrl && context.create) {
    logger.log(
      'PostgreSQL is behind a pooler: workers poll, and the jobs of a killed worker rerun after 60 s. ' +
        'Give PostgresAdapter a directUrl for instant wake-ups and quick recovery.',
    );
  }
  return { pooled };
}

function checkServer({ major, encoding, standby }: Server): void {
  if (major < OLDEST_SERVER) {
    throw new ConfigurationError(`The server is PostgreSQL ${major}. Jobs need version ${OLDEST_SERVER} or later.`);
  }
  if (encoding !== 'UTF8' && encoding !== 'SQL_ASCII') {
    throw new ConfigurationError(`The database's encoding is ${encoding}, which cannot hold every payload. Use UTF8.`);
  }
  if (standby) throw new ConfigurationError('The server is a read-only standby. Give the URL of the primary.');
}

async function migrate(connections: Connections, settings: Settings, namespace: string): Promise<void> {
  const advice = `Have a DBA run the output of: retriable migrate --print --namespace ${namespace}`;
  if (!settings.migrate) {
    throw new ConfigurationError(`The schema "${namespace}" is missing or old, and migrate is false. ${advice}`);
  }
  try {
    await connections.query('general', migrationSql(namespace), undefined, MIGRATION_MS);
  } catch (error) {
    const { cause } = error as Error;
    const state = sqlState(cause) ?? '';
    if (state !== '42501' && !NAME_TAKEN.test(state)) throw error;
    const remedy = state === '42501' ? advice : 'Choose a namespace that is not the name of a schema in use.';
    throw new ConfigurationError(`Cannot set up the schema "${namespace}": ${reasonOf(cause)}. ${remedy}`, { cause });
  }
}
