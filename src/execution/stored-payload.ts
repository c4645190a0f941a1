import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { JobSpec } from '../decorators/read-job.js';
import { decode, encode } from '../job/codec.js';
import { PayloadError } from '../job/errors.js';
import { toKey } from '../job/labels.js';
import { isLiteral } from '../job/storable.js';

const SHOWN_ISSUES = 5;

/** Goes on at once with a value, and later with a promise. An enqueue in a SQLite transaction must not yield. */
export function andThen<T, U>(value: T | Promise<T>, next: (value: T) => U | Promise<U>): U | Promise<U> {
  return typeof (value as Promise<T> | undefined)?.then === 'function'
    ? (value as Promise<T>).then(next)
    : next(value as T);
}

function describeIssue({ path = [], message }: StandardSchemaV1.Issue): string {
  const keys = path.map((segment) => String(typeof segment === 'object' ? segment.key : segment));
  return `${['payload', ...keys].join('.')}: ${message}`;
}

/** What `perform` gets: the schema's output. It is a promise where the schema is async. */
export function applySchema({ schema, name }: JobSpec, payload: unknown): unknown {
  if (!schema) return payload;
  return andThen(schema['~standard'].validate(payload), (result) => {
    if (!result.issues) return result.value;
    const issues = result.issues.slice(0, SHOWN_ISSUES).map(describeIssue).join('; ');
    throw new PayloadError(`The payload of ${name} fails its schema. ${issues}`);
  });
}

function picked({ pick, name }: JobSpec, payload: unknown): unknown {
  if (!pick || payload === undefined) return payload;
  if (typeof payload !== 'object' || payload === null) {
    throw new PayloadError(`The payload of ${name} must be an object, because the job picks keys from it.`);
  }
  return Object.fromEntries(pick.filter((key) => key in payload).map((key) => [key, Reflect.get(payload, key)]));
}

/**
 * What `perform` gets in a direct run. The schema describes what is stored, so it sees only the picked keys, and the
 * others are passed as they came.
 */
export function applySchemaToPicked(job: JobSpec, payload: unknown): unknown {
  const { schema, pick } = job;
  if (!schema || !pick) return applySchema(job, payload);
  return andThen(applySchema(job, picked(job, payload)), (output) => {
    if (typeof output !== 'object' || output === null || !isLiteral(output)) return output;
    return { ...output, ...Object.fromEntries(Object.entries(payload ?? {}).filter(([key]) => !pick.includes(key))) };
  });
}

export interface StoredPayload {
  text: string;
  /** What `perform` will get. */
  value: unknown;
}

/** Picks, encodes and checks a payload. The schema sees it as a worker will: decoded. */
export function storedPayload(
  job: JobSpec,
  payload: unknown,
  maxBytes: number,
): StoredPayload | Promise<StoredPayload> {
  const kept = picked(job, payload);
  const text = encode(kept, 'payload', maxBytes);
  return job.schema ? andThen(applySchema(job, decode(text)), (value) => ({ text, value })) : { text, value: kept };
}

/** The key of a job's gate, if it has limits. */
export function gateKey({ limit, name }: JobSpec, payload: unknown): string | undefined {
  if (!limit) return undefined;
  return limit.key ? toKey(limit.key(payload), `${name}: what the key of its @JobLimit returns`) : '';
}
