import { afterAll, afterEach, beforeAll } from '@jest/globals';
import jackd from 'jackd';
import { Job } from 'nestjs-retriable';
import { startBeanstalk, type TestServer } from '../support/servers.js';

const clients: { socket: { destroy(): void } }[] = [];
const servers: TestServer[] = [];

afterEach(() => {
  for (const client of clients.splice(0)) client.socket.destroy();
});
afterAll(() => Promise.all(servers.splice(0).map((server) => server.dispose())));

/** A job named Echo, and the payloads that it has been run with. */
export function echo() {
  const seen: unknown[] = [];
  @Job()
  class Echo {
    perform(payload: unknown) {
      seen.push(payload);
    }
  }
  return { Echo, seen };
}

/** A server of the test's own, to stop or to start with other settings. */
export async function ownServer(args: string[] = []) {
  servers.push(await startBeanstalk(args));
  return servers.at(-1)!;
}

/** One server for a suite, and a new namespace for each use. */
export function sharedServer() {
  let count = 0;
  const shared = {
    server: undefined as unknown as TestServer,
    fresh() {
      const namespace = `test${++count}`;
      return { options: { adapter: shared.server.url, namespace }, tube: `${namespace}.default` };
    },
  };
  beforeAll(async () => void (shared.server = await ownServer()));
  return shared;
}

/** A client that shares no code with the adapter, using and watching one tube. */
export async function independent({ port }: TestServer, tube: string) {
  const Jackd = jackd as unknown as typeof jackd.JackdClient;
  const client = await new Jackd().connect({ host: '127.0.0.1', port });
  client.socket.on('error', () => {});
  clients.push(client);
  await client.use(tube);
  await client.watch(tube);
  const parse = (yaml: string) => Object.fromEntries(yaml.split('\n').map((line) => line.split(': ')));
  return Object.assign(client, {
    tube: async () => parse(await client.statsTube(tube)),
    job: async (id: string) => parse(await client.statsJob(id)),
    server: async () => parse(await client.stats('')),
    /** Takes the next job for good. */
    async take() {
      const { id, payload } = await client.reserveWithTimeout(10);
      const stats = parse(await client.statsJob(id));
      await client.delete(id);
      return { stats, body: payload.toString() };
    },
  });
}
