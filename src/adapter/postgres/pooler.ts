import type pg from 'pg';
import { ConfigurationError } from '../../policy/errors.js';
import { callTimeoutMs } from '../contract/constants.js';
import { withDeadline } from '../deadline.js';
import { ignore } from '../ignore.js';
import type { Connections } from './connections.js';
import { reasonOf } from './failures.js';

const IDENTITY = `select concat_ws(' ', extract(epoch from pg_postmaster_start_time()), current_database()) as id`;

async function backendOf(client: pg.ClientBase): Promise<number> {
  return Number((await client.query<{ pid: number }>('select pg_backend_pid() as pid')).rows[0].pid);
}

/** Whether something may stand between a client and the server. A pooler makes up the process id that it announces. */
export async function isPooled(client: pg.ClientBase): Promise<boolean> {
  return (await backendOf(client)) !== (client as { processID?: number }).processID;
}

/** Presence that is shown on another database, or in a session that others get too, would make workers look dead. */
export async function checkDirectUrl(connections: Connections): Promise<void> {
  const [expected] = await connections.query<{ id: string }>('general', IDENTITY);
  const clients = [connections.createSession(), connections.createSession()];
  const findFault = async (): Promise<string | undefined> => {
    await clients[0].connect();
    const { rows } = await clients[0].query<{ id: string }>(IDENTITY);
    if (rows[0].id !== expected.id) return 'it is not the database that holds the jobs';
    if (!(await isPooled(clients[0]))) return undefined;
    await clients[1].connect();
    return (await keepTheirSessions(clients)) ? undefined : 'it leads to a pooler';
  };
  const fault = await withDeadline(findFault(), callTimeoutMs()).catch(reasonOf);
  for (const client of clients) void client.end().catch(ignore);
  if (fault)
    throw new ConfigurationError(`directUrl must lead straight to the same PostgreSQL database, but: ${fault}.`);
}

/** Some proxies only pass a session through. One that pools transactions moves two clients about, or gives them one. */
async function keepTheirSessions(clients: pg.Client[]): Promise<boolean> {
  const seen = clients.map(() => new Set<number>());
  for (const turn of [0, 0, 1, 1, 0, 1, 0, 0, 1, 1]) seen[turn].add(await backendOf(clients[turn]));
  return seen.every(({ size }) => size === 1) && new Set(seen.flatMap((pids) => [...pids])).size === seen.length;
}
