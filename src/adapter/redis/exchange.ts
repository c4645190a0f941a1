import type { ClaimedJob, ExchangeReply, ExchangeRequest, Outcome } from '../contract/working.js';
import { withLongPayloads } from '../long-payloads.js';
import { nextDue } from '../next-due.js';
import { takeAll } from '../take-all.js';
import type { Keyspace } from './keyspace.js';
import { parseRecord, SEP, type JobHead } from './record.js';

type Claimed = [ids: string, records: string, payloads: string[], parts: [string[], string[], string[]]];
type Reply = [now: number, waitMs: number, rejected: number[], ...(Claimed | [])];

const encoded = new WeakMap<object, string>();

function encodeOnce<T extends object>(value: T, encode: (value: T) => string): string {
  let text = encoded.get(value);
  if (text === undefined) encoded.set(value, (text = encode(value)));
  return text;
}

/** Long texts go into `args` as they are, and the outcome gets their positions there, counted from 1 as in Lua. */
function encodeOutcome(outcome: Outcome, args: string[]): object | boolean {
  const { type } = outcome;
  switch (type) {
    case 'completed':
      if (!outcome.keep || outcome.result === undefined) return outcome.keep;
      return { type, keep: true, result: args.push(outcome.result) };
    case 'release':
      return { type, delayMs: outcome.delayMs, gate: outcome.gate };
    case 'checkpoint':
      return {
        type,
        begun: outcome.begun,
        steps: outcome.steps === undefined ? undefined : args.push(outcome.steps),
        progress: outcome.progress === undefined ? undefined : args.push(outcome.progress),
      };
    default:
      return {
        type,
        attempts: String(outcome.attempts),
        tripsBreaker: outcome.tripsBreaker,
        history: args.push(outcome.history),
        lastError: args.push(outcome.lastError),
        delayMs: type === 'retry' ? outcome.delayMs : undefined,
        group: type === 'dead' ? outcome.group : undefined,
      };
  }
}

function decodeJobs(...[ids, joinedRecords, payloads, parts]: Claimed): ClaimedJob[] {
  const records = joinedRecords.split('\x1e');
  const [metas, histories, steps] = parts.map((texts) => texts.values());
  let head: JobHead;
  return ids.split(SEP).map((id, index) => {
    if (records[index]) head = parseRecord(records[index]);
    return {
      id,
      name: head.name,
      queue: head.queue,
      priority: head.priority,
      payload: payloads[index],
      key: head.key,
      attempts: head.attempts,
      losses: head.losses,
      enqueuedAt: head.enqueuedAt,
      firstDueAt: head.firstDueAt,
      meta: head.parts && head.parts.includes('m') ? metas.next().value : undefined,
      history: head.parts && head.parts.includes('h') ? histories.next().value : undefined,
      steps: head.parts && head.parts.includes('s') ? steps.next().value : undefined,
    };
  });
}

/** The holds are read second, so a payload that passes was read while its job was still held. */
async function readPayloads(
  keyspace: Keyspace,
  { worker, claim }: ExchangeRequest,
  ids: string[],
): Promise<Map<string, string>> {
  const { prefix } = keyspace;
  const [replied, holds] = await keyspace.send((client) =>
    Promise.all([client.hmget(`${prefix}payloads`, ...ids), client.hmget(`${prefix}held:${worker}`, ...ids)]),
  );
  const payloads = takeAll(replied);
  return new Map(ids.flatMap((id, at) => (holds[at]?.startsWith(claim + SEP) ? [[id, payloads[at]!]] : [])));
}

export async function exchange(keyspace: Keyspace, request: ExchangeRequest): Promise<ExchangeReply> {
  const { worker, outcomes, wants } = request;
  const args = [
    '',
    encodeOnce(request.names, (names) => SEP + names.join(SEP) + SEP),
    encodeOnce(request.limits, (limits) => JSON.stringify(Object.fromEntries(limits))),
  ];
  args[0] = JSON.stringify({
    worker,
    claim: String(request.claim),
    wants,
    ids: outcomes.map((outcome) => outcome.id),
    claims: outcomes.map((outcome) => outcome.claim),
    outcomes: outcomes.map((outcome) => encodeOutcome(outcome, args)),
  });
  const [now, waitMs, rejected, ...claimed] = takeAll(await keyspace.run<Reply>('exchange', args));
  const jobs = claimed.length === 0 ? [] : decodeJobs(...claimed);
  const nextDueMs = nextDue(wants, jobs, waitMs < 0 ? Infinity : waitMs);
  return withLongPayloads({ now, jobs, rejected, nextDueMs }, (ids) => readPayloads(keyspace, request, ids));
}
