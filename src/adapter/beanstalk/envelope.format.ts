import { fitsIn } from '../../job/fits-in.js';
import { parseHistory } from '../../job/history.js';
import type { JobBase, NewJob } from '../contract/inserting.js';
import { parseJson } from '../parse-json.js';
import { entryOf, parseBody, type Entry, type Format, type Move, type Place, type Setback } from './format.js';
import { seconds, tubeName, type Stats } from './protocol.js';

const VERSION = 1;
const SHORT_MESSAGE = 100;
// More than the keys and numbers of an envelope take.
const FRAME_BYTES = 512;
// A successor that is to be buried is put with this delay, so that no worker reserves it first.
const BURIAL_MS = 5_000;

type Envelope = Partial<Omit<Entry, 'payload'>> & { retriable: unknown; payload: unknown };

const isText = (value: unknown): value is string => typeof value === 'string';
const isCount = (value: unknown): value is number => Number.isSafeInteger(value) && (value as number) >= 0;

/** What may be left out by another producer, but must be sound where it is there. */
function isSound(envelope: Envelope): boolean {
  const { id = '1', name, meta = '{}', history = '{}', batch = '', death } = envelope;
  const { priority = 0, ttr = 1, attempts = 0, enqueuedAt = 0, firstDueAt = 0, runAt = 0 } = envelope;
  return (
    [id, name, meta, history, batch].every(isText) &&
    id !== '' &&
    [envelope.meta, envelope.history].every((text) => text === undefined || parseJson(text)) &&
    [priority, ttr, attempts, enqueuedAt, firstDueAt, runAt].every(isCount) &&
    Math.max(priority, ttr) < 2 ** 32 &&
    ttr > 0 &&
    (death === undefined || (isCount(death?.at) && isText(death.group) && isText(death.lastError)))
  );
}

function serialize(entry: Entry): string {
  const { id, name, priority, ttr, enqueuedAt, firstDueAt, runAt, attempts, batch, meta, history, death } = entry;
  const head = JSON.stringify({
    retriable: VERSION,
    id,
    name,
    priority,
    ttr,
    enqueuedAt,
    firstDueAt: firstDueAt === enqueuedAt ? undefined : firstDueAt,
    runAt: runAt === firstDueAt ? undefined : runAt,
    attempts: attempts || undefined,
    batch,
    meta,
    history,
    death,
  });
  return `${head.slice(0, -1)},"payload":${entry.payload}}`;
}

/** Ever shorter forms of an entry. The budgets of its `@RetryOn` rules are in all of them. */
function* abridged(entry: Entry): Generator<Entry> {
  const { errors, spent } = parseHistory(entry.history);
  const clip = (text: string): string => text.slice(0, SHORT_MESSAGE).toWellFormed();
  const stackless = errors.map((error) => ({ ...error, stack: undefined, causes: undefined }));
  const last = stackless.slice(-1).map((error) => ({ ...error, message: clip(error.message) }));
  const death = entry.death && { ...entry.death, lastError: clip(entry.death.lastError) };
  yield { ...entry, history: JSON.stringify({ errors: [...stackless.slice(0, -1), ...errors.slice(-1)], spent }) };
  yield { ...entry, history: JSON.stringify({ errors: stackless, spent }) };
  yield { ...entry, history: JSON.stringify({ errors: last, spent }), death };
  yield { ...entry, history: JSON.stringify({ errors: [], spent }), death };
}

/** The default format: a tube for each queue, and a JSON body that carries the job's state beside its payload. */
export class EnvelopeFormat implements Format {
  readonly claimsAhead = true;
  readonly headroom = 1_024;
  private last?: { queue: string; tube: string };

  constructor(private readonly prefix: string) {}

  tubeOf({ queue }: Pick<JobBase, 'queue'>): string {
    if (this.last?.queue !== queue) {
      this.last = { queue, tube: tubeName(this.prefix + queue, `the queue ${JSON.stringify(queue)}`) };
    }
    return this.last.tube;
  }

  tubesOf(queue: string): string[] {
    return [this.tubeOf({ queue })];
  }

  placeOf(tube: string): Place | undefined {
    const queue = tube.startsWith(this.prefix) && tube.slice(this.prefix.length);
    return queue ? { queue, name: '' } : undefined;
  }

  idOf(job: JobBase): string {
    return job.id;
  }

  surelyFits({ id, name, payload, meta = '', batch = '', begun }: NewJob, maxBytes: number): boolean {
    // No character takes more than six bytes, even escaped.
    return (
      !begun && 6 * (id.length + name.length + payload.length + meta.length + batch.length) + FRAME_BYTES <= maxBytes
    );
  }

  write(entry: Entry, maxBytes: number): string {
    let body = serialize(entry);
    if (entry.history === undefined || fitsIn(body, maxBytes)) return body;
    for (const shorter of abridged(entry)) if (fitsIn((body = serialize(shorter)), maxBytes)) break;
    return body;
  }

  readAlone(body: Buffer, queue: string): Entry | undefined {
    const fields = this.open(body, queue);
    const { id, priority, ttr, enqueuedAt, death, flaw } = fields;
    const whole = id && priority !== undefined && ttr && enqueuedAt !== undefined && !death && !flaw;
    return whole ? (fields as Entry) : undefined;
  }

  read(body: Buffer, stats: Stats, server: string): Entry {
    const base = entryOf(body, stats, server, this.placeOf(stats.tube)!);
    const stated = Object.entries(this.open(body, base.queue)).filter(([, value]) => value !== undefined);
    const entry = { ...base, ...Object.fromEntries(stated), priority: base.priority, ttr: base.ttr };
    // Someone kicked it, and so asked for another run.
    return stats.kicks !== '0' && stats.state !== 'buried' ? { ...entry, death: undefined } : entry;
  }

  move(outcome: Setback, entry: Entry, brokerId: string): Move {
    if (outcome.type === 'release') {
      return { commands: [`release ${brokerId} ${entry.priority} ${seconds(outcome.delayMs ?? 0)}`] };
    }
    // A body cannot be changed, so the attempt and its error go into a new one.
    const failed = { ...entry, attempts: outcome.attempts, history: outcome.history };
    if (outcome.type === 'retry') {
      return { successor: { ...failed, runAt: Date.now() + outcome.delayMs }, delayMs: outcome.delayMs };
    }
    return {
      successor: { ...failed, death: { at: Date.now(), group: outcome.group, lastError: outcome.lastError } },
      delayMs: BURIAL_MS,
      afterPut: (id) => [`reserve-job ${id}`, `bury ${id} ${entry.priority}`],
    };
  }

  private open(body: Buffer, queue: string): Partial<Entry> {
    const envelope = parseBody(body) as Envelope | null | undefined;
    if (envelope === undefined) return { flaw: 'its body is not JSON' };
    if (!isCount(envelope?.retriable)) return { flaw: 'its body is JSON from another producer, with no envelope' };
    if (envelope.retriable > VERSION) return { flaw: 'its body is in a newer format', newer: true };
    if (envelope.payload === undefined || !isSound(envelope)) return { flaw: 'its envelope is garbled' };

    const { id, name, priority, ttr, enqueuedAt, attempts = 0, batch, meta, history, death } = envelope;
    const { firstDueAt = enqueuedAt, runAt = firstDueAt } = envelope;
    const payload = JSON.stringify(envelope.payload);
    return {
      id,
      name,
      queue,
      priority,
      payload,
      attempts,
      losses: 0,
      enqueuedAt,
      firstDueAt,
      runAt,
      ttr,
      batch,
      meta,
      history,
      death,
    };
  }
}
