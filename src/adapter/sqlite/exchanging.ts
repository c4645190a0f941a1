import type { ExchangeReply, ExchangeRequest } from '../contract/working.js';
import { Claim } from './claiming.js';
import { adoptLimits, announceRoom, loadQueues } from './gates.js';
import { settle } from './settling.js';
import type { Store } from './store.js';
import { deadlineFor } from './turns.js';
import { workerNumber } from './workers.js';
import type { Write } from './write.js';

/** A large exchange is split into transactions of this many outcomes, so that the event loop can turn in between. */
const OUTCOMES_AT_ONCE = 500;

export async function exchange(store: Store, request: ExchangeRequest): Promise<ExchangeReply> {
  const deadline = deadlineFor();
  const rejected: number[] = [];
  // Jobs that only have to be deleted go in one statement, however many they are.
  const light = request.outcomes.every((outcome) => outcome.type === 'completed' && !outcome.keep);
  const step = light ? Infinity : OUTCOMES_AT_ONCE;
  for (let from = 0; ; from += step) {
    const outcomes = request.outcomes.slice(from, from + step);
    const last = outcomes.length < step / 2;
    const reply = await store.write((write) => {
      if (!store.knownLimits.has(request.limits)) adoptLimits(write, request);
      return settleAndClaim(write, { ...request, outcomes, wants: last ? request.wants : [] });
    }, deadline);
    store.knownLimits.add(request.limits);
    rejected.push(...reply.rejected.map((index) => from + index));
    if (last) return { ...reply, rejected };
  }
}

function settleAndClaim(write: Write, request: ExchangeRequest): ExchangeReply {
  const { sql, now } = write;
  const worker = workerNumber(sql, request.worker);
  const rejected = settle(write, worker, request);
  const reply: ExchangeReply = { now, jobs: [], rejected };
  const queues = loadQueues(sql);
  if (worker !== undefined && request.wants.length > 0) {
    const claim = new Claim(write, worker, request);
    claim.run(queues);
    reply.jobs = claim.jobs;
    if (claim.nextDueAt < Infinity) reply.nextDueMs = Math.max(0, claim.nextDueAt - now);
  }
  if (rejected.length < request.outcomes.length) announceRoom(write, queues);
  // What this exchange made ready and took itself is no news to anyone.
  write.promoteHeads();
  for (const queue of write.ready) {
    const left = sql.value(
      'SELECT 1 FROM {jobs} INDEXED BY {jobs_ready} WHERE state = {READY} AND queue = ? LIMIT 1',
      queue,
    );
    if (!left) write.ready.delete(queue);
  }
  for (const queue of write.timed) write.ready.add(queue);
  return reply;
}
