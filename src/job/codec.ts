import { SuperJSON } from 'superjson';
import { PayloadError } from './errors.js';
import { fitsIn } from './fits-in.js';
import { isPlainJson, toStorable } from './storable.js';

// A value that JSON would change is stored as superjson's { json, meta }, behind a key that gives the format's version.
const MARK = '{"$retriable":';
const RICH = `${MARK}1,`;

const superjson = new SuperJSON();
superjson.registerCustom<Buffer, string>(
  {
    isApplicable: (value): value is Buffer => Buffer.isBuffer(value),
    serialize: (buffer) => buffer.toString('base64'),
    deserialize: (base64) => Buffer.from(base64, 'base64'),
  },
  'Buffer',
);

// superjson 1, the last that CommonJS can load, notes types by dotted path, and misreads or refuses these keys.
const AWKWARD_KEY = /^%|[.\\]|^(?:__proto__|constructor|prototype|)$/;
const escapeKey = (key: string): string =>
  AWKWARD_KEY.test(key) ? `%${Buffer.from(key, 'utf16le').toString('base64url')}` : key;
const unescapeKey = (key: string): string =>
  key.startsWith('%') ? Buffer.from(key.slice(1), 'base64url').toString('utf16le') : key;

function renameKeys(value: unknown, rename: (key: string) => string): unknown {
  if (typeof value !== 'object' || value === null || value instanceof Date || Buffer.isBuffer(value)) return value;
  if (Array.isArray(value)) return value.map((item) => renameKeys(item, rename));
  if (value instanceof Set) return new Set(renameKeys([...value], rename) as unknown[]);
  if (value instanceof Map) return new Map(renameKeys([...value], rename) as [unknown, unknown][]);
  return Object.fromEntries(Object.entries(value).map(([key, item]) => [rename(key), renameKeys(item, rename)]));
}

function tooLarge(path: string, maxBytes: number): PayloadError {
  return new PayloadError(
    `${path} is larger than maxPayloadBytes (${maxBytes}). Store the data elsewhere and pass its id, or raise the limit.`,
  );
}

function encodeRich(value: unknown, path: string, maxBytes: number): string {
  const budget = { left: maxBytes };
  const storable = toStorable(value, path, (characters) => {
    if ((budget.left -= characters) < 0) throw tooLarge(path, maxBytes);
  });
  const plain = isPlainJson(storable, { left: maxBytes }) ? JSON.stringify(storable) : MARK;
  if (!plain.startsWith(MARK)) return plain;
  return RICH + superjson.stringify(renameKeys(storable, escapeKey)).slice(1);
}

const UNDEFINED = encodeRich(undefined, 'undefined', Infinity);

/** Gives the JSON text to store, or throws a `PayloadError` that starts with `path`. Plain JSON stays plain JSON. */
export function encode(value: unknown, path: string, maxBytes: number): string {
  if (value === undefined) return UNDEFINED;
  let text = isPlainJson(value, { left: maxBytes }) ? JSON.stringify(value) : MARK;
  if (text.startsWith(MARK)) text = encodeRich(value, path, maxBytes);
  if (!fitsIn(text, maxBytes)) throw tooLarge(path, maxBytes);
  return text;
}

/** The reverse of `encode`. */
export function decode(text: string): unknown {
  if (text === UNDEFINED) return undefined;
  try {
    if (!text.startsWith(MARK)) return JSON.parse(text);
    if (text.startsWith(RICH)) return renameKeys(superjson.parse(text), unescapeKey);
  } catch (error) {
    throw new PayloadError(`The stored value cannot be decoded: ${(error as Error).message}`);
  }
  throw new PayloadError('The stored value is in a newer format. Upgrade nestjs-retriable, then replay the job.');
}

/** Stands in the place of a result that could not be encoded. */
export function encodeRefusal(reason: string): string {
  return `${MARK}0,"refused":${JSON.stringify(reason)}}`;
}

/** The reason that `encodeRefusal` was given, if it made this text. */
export function refusalOf(text: string): string | undefined {
  return text.startsWith(`${MARK}0,`) ? (JSON.parse(text) as { refused: string }).refused : undefined;
}
