import type { ExchangeReply, ExchangeRequest } from '../contract/working.js';
import { withLongPayloads } from '../long-payloads.js';
import { nextDue } from '../next-due.js';
import { takeAll } from '../take-all.js';
import type { Bookmarks } from './bookmarks.js';
import { decodeExchange, encodeExchange } from './exchange-codec.js';
import type { Routines } from './routines.js';
import type { Upkeep } from './upkeep.js';

async function readPayloads(
  { connections, schema }: Routines,
  { worker, claim }: ExchangeRequest,
  ids: string[],
): Promise<Map<string, string>> {
  const rows = await connections.query<{ id: string; payload: string }>(
    'exchange',
    `select id, payload from ${schema}.jobs where id = any ($1) and claim = $2 and worker is not distinct from $3`,
    [ids, claim, worker],
  );
  return new Map(takeAll(rows).map(({ id, payload }) => [id, payload]));
}

export async function exchange(
  routines: Routines,
  bookmarks: Bookmarks,
  upkeep: Upkeep | undefined,
  request: ExchangeRequest,
): Promise<ExchangeReply> {
  const wants = request.wants.map((want) => bookmarks.apply(want));
  const sent = routines.text('exchange', 'exchange', [encodeExchange(request, wants)]);
  if (wants.length > 0) upkeep?.watch(request.claim, sent);
  const { now, dueAt, rejected, marks, jobs } = decodeExchange(await sent);
  const waitMs = Math.min(
    dueAt === null ? Infinity : Math.max(0, dueAt - now),
    ...wants.map((want, index) => bookmarks.record(want, marks[index])),
  );
  const nextDueMs = nextDue(wants, jobs, waitMs);
  return withLongPayloads({ now, jobs, rejected, nextDueMs }, (ids) => readPayloads(routines, request, ids));
}
