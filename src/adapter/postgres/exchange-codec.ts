import { BREAKER_MEMORY_MS, MAX_AHEAD_BYTES, MAX_CLAIM_BYTES } from '../contract/constants.js';
import type { ClaimedJob, ExchangeRequest, Outcome, Want } from '../contract/working.js';
import { INLINE_BYTES } from '../long-payloads.js';
import type { Mark } from './bookmarks.js';

const OPTIONAL_FIELDS = { k: 'key', m: 'meta', h: 'history', s: 'steps' } as const;
// A group costs one statement, which is as much as this many outcomes cost in the general one.
const SMALL_GROUP = 4;

/** What `exchange` in exchange.sql answers. */
export interface DecodedExchange {
  now: number;
  dueAt: number | null;
  rejected: number[];
  marks: (Mark | null)[];
  jobs: ClaimedJob[];
}

/** The request of `exchange` in exchange.sql. Plain completions go as lists of ids, one for each claim. */
export function encodeExchange(request: ExchangeRequest, wants: readonly Want[]): string {
  const { worker, claim, names, limits } = request;
  const groups = new Map<number, number[]>();
  const outcomes: (Outcome & { at: number })[] = [];
  request.outcomes.forEach((outcome, at) => {
    if (outcome.type !== 'completed' || (outcome.keep && outcome.result !== undefined)) {
      outcomes.push({ ...outcome, at });
      return;
    }
    const key = outcome.keep ? outcome.claim : -outcome.claim;
    const group = groups.get(key);
    if (group) group.push(at);
    else groups.set(key, [at]);
  });

  const completions = [];
  for (const [key, group] of groups) {
    if (group.length < SMALL_GROUP && groups.size > SMALL_GROUP) {
      for (const at of group) outcomes.push({ ...request.outcomes[at], at });
    } else {
      const ids = group.map((at) => request.outcomes[at].id).join('\x1f');
      completions.push({ claim: Math.abs(key), keep: key > 0, ids, at: `{${group.join()}}` });
    }
  }
  return JSON.stringify({
    worker,
    claim,
    completions,
    outcomes,
    wants,
    names: wants.length > 0 ? names : [],
    limits: Object.fromEntries(limits),
    aheadBytes: MAX_AHEAD_BYTES,
    overdraftBytes: MAX_CLAIM_BYTES - MAX_AHEAD_BYTES,
    inlineBytes: INLINE_BYTES,
    breakerMemoryMs: BREAKER_MEMORY_MS,
  });
}

/** A payload that is longer than `INLINE_BYTES` comes as `''`. */
export function decodeExchange(reply: string): DecodedExchange {
  const lines = reply.split('\x1e');
  const jobs: ClaimedJob[] = [];
  // Jobs that were enqueued together differ only in id and payload, so the rest is parsed once.
  let text: string | undefined;
  let shape!: ClaimedJob;
  for (let at = 1; at < lines.length; at++) {
    const line = lines[at];
    const idEnd = line.indexOf('\x1f');
    const payloadEnd = line.indexOf('\x1f', idEnd + 1);
    const rest = line.slice(payloadEnd + 1);
    if (rest !== text) shape = parseShape((text = rest));
    jobs.push({ ...shape, id: line.slice(0, idEnd), payload: line.slice(idEnd + 1, payloadEnd) });
  }
  return { ...(JSON.parse(lines[0]) as Omit<DecodedExchange, 'jobs'>), jobs };
}

function parseShape(text: string): ClaimedJob {
  const fields = text.split('\x1f');
  const job: ClaimedJob = {
    id: '',
    payload: '',
    queue: fields[0],
    name: fields[1],
    priority: Number(fields[2]),
    attempts: Number(fields[3]),
    losses: Number(fields[4]),
    enqueuedAt: Number(fields[5]),
    firstDueAt: Number(fields[6]),
  };
  for (let at = 7; at < fields.length; at++) {
    job[OPTIONAL_FIELDS[fields[at][0] as keyof typeof OPTIONAL_FIELDS]] = fields[at].slice(1);
  }
  return job;
}
