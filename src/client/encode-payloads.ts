import type { Target } from '../execution/new-job.js';
import { andThen, storedPayload, type StoredPayload } from '../execution/stored-payload.js';
import { encode } from '../job/codec.js';
import { PayloadError } from '../job/errors.js';

const MAX_MANY_CHARACTERS = 128 * 1024 * 1024;

/** It is a promise only where the job's schema is async. */
export function encodePayload(
  target: Target,
  payload: unknown,
  maxBytes: number,
): StoredPayload | Promise<StoredPayload> {
  if (target.type) return storedPayload(target, payload, maxBytes);
  return { text: encode(payload, 'payload', maxBytes), value: payload };
}

function blame(index: number, error: unknown): never {
  throw error instanceof PayloadError ? new PayloadError(`payloads[${index}]: ${error.message}`) : error;
}

/** The same for the payloads of one `enqueueMany`. An error names the index of the one at fault. */
export function encodePayloads(
  target: Target,
  payloads: readonly unknown[],
  maxBytes: number,
): StoredPayload[] | Promise<StoredPayload[]> {
  let characters = 0;
  const counted = (stored: StoredPayload): StoredPayload => {
    if ((characters += stored.text.length) <= MAX_MANY_CHARACTERS) return stored;
    throw new PayloadError('The payloads of one enqueueMany may total 128 MB. Enqueue them in parts.');
  };
  const encoded = Array.from(payloads, (payload, index) => {
    try {
      const stored = andThen(encodePayload(target, payload, maxBytes), counted);
      if ('text' in stored) return stored;
      const blamed = stored.catch((error: unknown) => blame(index, error));
      // A later payload may throw before anything awaits this one.
      blamed.catch(() => undefined);
      return blamed;
    } catch (error) {
      return blame(index, error);
    }
  });
  return encoded.every((item) => 'text' in item) ? encoded : Promise.all(encoded.map(async (item) => item));
}
