import { PayloadError, StoreUnavailableError } from '../../job/errors.js';
import { fitsIn } from '../../job/fits-in.js';
import { MAX_BATCH } from '../contract/constants.js';
import type { InsertResult, NewJob } from '../contract/inserting.js';
import { partlyStored } from '../partly-stored.js';
import type { Connection } from './connection.js';
import type { Entry, Format } from './format.js';
import { put } from './protocol.js';
import type { Reply } from './reply-parser.js';
import type { Server } from './server.js';

// The server starts on this many jobs while the next are written, four times as many each time.
const FIRST_WRITE = 16;

/** A command that stores one job. */
export interface Put {
  tube: string;
  command: string;
}

/** Prepares the put of a new or replayed job, or throws if it could not be stored. */
export function freshPut(format: Format, job: NewJob, ttr: number, maxBodyBytes: number, enqueuedAt = Date.now()): Put {
  const { id, name, queue, priority, payload, meta, batch, begun } = job;
  const now = Date.now();
  const runAt = Math.max(now, job.runAt ?? now + job.delayMs);
  const entry: Entry = {
    id,
    name,
    queue,
    priority,
    payload,
    meta,
    batch,
    attempts: begun?.attempts ?? 0,
    history: begun?.history,
    losses: 0,
    enqueuedAt,
    firstDueAt: runAt,
    runAt,
    ttr,
  };
  const maxBytes = maxBodyBytes - format.headroom;
  const body = format.write(entry, maxBytes);
  if (!fitsIn(body, maxBytes)) {
    throw new PayloadError(
      `The job ${name} is too large for beanstalkd: it has ${Buffer.byteLength(body)} bytes, and ${maxBytes} fit. ` +
        'Store the data elsewhere and pass its id, or start beanstalkd with a larger -z.',
    );
  }
  return { tube: format.tubeOf(job), command: put(priority, runAt - now, ttr, body) };
}

/** Sends puts in order. Their replies gather in `replies`, even if the connection ends half way. */
export async function sendPuts(connection: Connection, puts: readonly Put[], replies: Reply[] = []): Promise<Reply[]> {
  const sent: Promise<unknown>[] = [];
  for (let start = 0, end = 1; start < puts.length; end++) {
    if (puts[end]?.tube === puts[start].tube) continue;
    const commands = puts.slice(start, end).map(({ command }) => command);
    sent.push(connection.send(commands, { use: puts[start].tube, replies }));
    start = end;
  }
  await Promise.all(sent);
  return replies;
}

/** `BURIED` is the answer of a server that is out of memory: it has the job, but will not run it. */
export function wasPut(reply: Reply): boolean {
  return reply.status === 'INSERTED';
}

/** Puts the jobs on the first server, and those that it turns away, as when it is draining, on the next. */
export async function insert(
  servers: readonly Server[],
  format: Format,
  jobs: readonly NewJob[],
  ttr: number,
): Promise<InsertResult[]> {
  const maxBodyBytes = Math.min(...servers.map((server) => server.shared().maxBodyBytes));
  const prepare = (job: NewJob): Put => freshPut(format, job, ttr, maxBodyBytes);
  // Any refusal must come before the first put. Jobs that are sure to pass are written while the server is at work.
  const puts = jobs.map((job) => {
    format.tubeOf(job);
    return format.surelyFits(job, maxBodyBytes - format.headroom) ? undefined : prepare(job);
  });
  const ids = jobs.map((): string | undefined => undefined);
  let refusal = '';

  async function offer(server: Server, indexes: number[]): Promise<number[]> {
    const { label } = server.address;
    const replies: Reply[] = [];
    try {
      const connection = server.shared();
      const sent: Promise<unknown>[] = [];
      for (let start = 0, size = FIRST_WRITE; start < indexes.length; start += size, size *= 4) {
        const batch = indexes.slice(start, start + size).map((index) => puts[index] ?? prepare(jobs[index]));
        sent.push(sendPuts(connection, batch, replies));
      }
      await Promise.all(sent);
    } finally {
      replies.forEach((reply, at) => {
        if (wasPut(reply)) ids[indexes[at]] = format.idOf(jobs[indexes[at]], reply.value, label);
        else refusal = `beanstalkd at ${label} answered ${reply.status}.`;
      });
    }
    return indexes.filter((index) => ids[index] === undefined);
  }

  try {
    for (let start = 0; start < jobs.length; start += MAX_BATCH) {
      let left = puts.slice(start, start + MAX_BATCH).map((_, offset) => start + offset);
      for (const server of servers) if (left.length > 0 && server.isUp) left = await offer(server, left);
      if (left.length > 0) throw new StoreUnavailableError(refusal || servers[0].error?.message);
    }
  } catch (cause) {
    const stored = ids.flatMap((id, index) => (id === undefined ? [] : [{ index, id }]));
    throw partlyStored(jobs, stored, cause);
  }
  return ids.map((id) => ({ id: id!, duplicate: false }));
}
