import { inspect } from 'node:util';
import { closest, distance } from 'fastest-levenshtein';
import ms from 'ms';
import { ConfigurationError } from './errors.js';
import { redact } from './redact.js';

/** Milliseconds, or a string such as `'250ms'`, `'30s'`, `'5m'`, `'2h'` or `'7d'`. */
export type Duration = number | string;

/** Returns a value in its working form, or throws a `ConfigurationError` that names `path`. */
export type Check<T> = (value: unknown, path: string) => T;

/** A hundred years. Any time that is this far ahead is still a valid date in every store. */
export const MAX_DURATION_MS = 100 * 365 * 86_400_000;

export function refuse(path: string, expected: string, value: unknown): never {
  // Objects are not shown: options can hold credentials.
  const safe = typeof value === 'string' ? redact(value.slice(0, 1_000)) + value.slice(1_000) : value;
  const shown = inspect(safe, { depth: -1, maxStringLength: 60, breakLength: Infinity });
  throw new ConfigurationError(`${path} must be ${expected}, but it is ${shown}.`);
}

/** Ends a message about an unknown word with the nearest known one, or with all of them. */
export function suggest(word: string, known: readonly string[]): string {
  if (known.length === 0) return '';
  const nearest = closest(word, known);
  const close = distance(word.toLowerCase(), nearest.toLowerCase()) <= Math.max(2, word.length / 3);
  return close ? `Did you mean "${nearest}"?` : `Choose from: ${known.join(', ')}.`;
}

export function satisfying<T>(expected: string, test: (value: unknown) => boolean): Check<T> {
  return (value, path) => (test(value) ? (value as T) : refuse(path, expected, value));
}

export const anything: Check<unknown> = (value) => value;
export const boolean: Check<boolean> = satisfying('true or false', (value) => typeof value === 'boolean');
export const text: Check<string> = satisfying(
  'text that is not empty',
  (value) => typeof value === 'string' && !!value,
);

export const signal: Check<AbortSignal> = satisfying(
  'an AbortSignal',
  (value) => typeof (value as AbortSignal | null)?.aborted === 'boolean',
);

export function callback<F extends (...args: never[]) => unknown>(): Check<F> {
  return satisfying('a function', (value) => typeof value === 'function');
}

export function integer(min: number, max = Number.MAX_SAFE_INTEGER): Check<number> {
  const range = max === Number.MAX_SAFE_INTEGER ? `of ${min} or more` : `from ${min} to ${max}`;
  return satisfying(
    `a whole number ${range}`,
    (value) => Number.isInteger(value) && (value as number) >= min && (value as number) <= max,
  );
}

export function oneOf<const T extends string>(choices: readonly T[]): Check<T> {
  return satisfying(`one of ${choices.map((choice) => `'${choice}'`).join(', ')}`, (value) =>
    choices.includes(value as T),
  );
}

/** Gives whole milliseconds, rounded up. */
export const duration: Check<number> = (value, path) => {
  const parsed = typeof value === 'string' && value.trim() ? ms(value.trim() as ms.StringValue) : value;
  if (typeof parsed === 'number' && parsed >= 0 && parsed <= MAX_DURATION_MS) return Math.ceil(parsed - 1e-6) || 0;
  return refuse(path, "a duration from 0 to 100 years: milliseconds, or text such as '250ms', '30s' or '2h'", value);
};

export const positiveDuration: Check<number> = (value, path) =>
  duration(value, path) || refuse(path, 'a duration above 0', value);

/** `false` means no time limit, and gives `Infinity`. */
export const timeout: Check<number> = (value, path) => (value === false ? Infinity : positiveDuration(value, path));

const rateOptions = options({ max: integer(1), per: positiveDuration }, ['max', 'per']);

/** At most `max` in any window of `per`. */
export const rate: Check<{ max: number; perMs: number }> = (value, path) => {
  const { max, per } = rateOptions(value, path);
  return { max, perMs: per };
};

export function listOf<T>(item: Check<T>): Check<T[]> {
  return (value, path) =>
    Array.isArray(value)
      ? Array.from(value, (member, index) => item(member, `${path}[${index}]`))
      : refuse(path, 'an array', value);
}

function entriesOf(value: unknown, path: string): Record<string, unknown> {
  if (typeof value !== 'object' || value === null || Array.isArray(value)) refuse(path, 'an object', value);
  return value as Record<string, unknown>;
}

export function mapOf<T>(key: Check<string>, item: Check<T>): Check<Map<string, T>> {
  return (value, path) =>
    new Map(
      Object.entries(entriesOf(value, path)).map(([name, member]) => [
        key(name, `A key of ${path}`),
        item(member, `${path}.${name}`),
      ]),
    );
}

type Checked<Shape> = { [K in keyof Shape]: Shape[K] extends Check<infer T> ? T : never };

/** An object with known keys, of which only `required` must be there. A key set to `undefined` is left out. */
export function options<Shape extends Record<string, Check<unknown>>, Required extends keyof Shape & string = never>(
  shape: Shape,
  required: readonly Required[] = [],
): Check<Partial<Checked<Shape>> & Pick<Checked<Shape>, Required>> {
  const checks = new Map(Object.entries(shape));
  return (value, path) => {
    const given = entriesOf(value, path);
    // Every enqueue and retry() passes here, and a copy is cheaper than an object built key by key.
    const checked = { ...given };
    for (const key in given) {
      const check = checks.get(key);
      if (!check) {
        throw new ConfigurationError(`Unknown option "${key}" in ${path}. ${suggest(key, Object.keys(shape))}`);
      }
      const member = given[key];
      if (member === undefined) delete checked[key];
      else checked[key] = check(member, `${path}.${key}`);
    }
    for (const key of required) {
      if (!(key in checked)) throw new ConfigurationError(`${path} needs the option "${key}".`);
    }
    return checked as Checked<Shape>;
  };
}
