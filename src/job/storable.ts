import { types } from 'node:util';
import { PayloadError } from './errors.js';

/** How deep a stored value may nest. */
const MAX_DEPTH = 100;

const tagOf = (value: object): string => Object.prototype.toString.call(value).slice(8, -1);

/** Also true for an object literal of another realm, as under Jest. */
export function isLiteral(value: object): boolean {
  const prototype: unknown = Object.getPrototypeOf(value);
  return prototype === Object.prototype || prototype === null || Object.getPrototypeOf(prototype) === null;
}

/**
 * Whether JSON keeps the value as it is, at a quick look. `budget` is the characters that may still be spent, so that
 * an oversized value is given up on early.
 */
export function isPlainJson(value: unknown, budget: { left: number }, depth = 0): boolean {
  budget.left -= typeof value === 'string' ? value.length + 1 : 1;
  if (budget.left < 0) return false;
  if (typeof value === 'string' || typeof value === 'boolean' || value === null) return true;
  if (typeof value === 'number') return Number.isFinite(value) && !Object.is(value, -0);
  if (typeof value !== 'object' || depth >= MAX_DEPTH) return false;
  if (Array.isArray(value)) {
    for (let i = 0; i < value.length; i++) if (!isPlainJson(value[i], budget, depth + 1)) return false;
    return true;
  }
  if (!isLiteral(value) || Symbol.toStringTag in value) return false;
  for (const key in value) if (!isPlainJson(value[key as keyof object], budget, depth + 1)) return false;
  return true;
}

function hasGetter(prototype: object | null): boolean {
  if (prototype === null || Object.getPrototypeOf(prototype) === null) return false;
  const members = Object.values(Object.getOwnPropertyDescriptors(prototype));
  return members.some((member) => 'get' in member) || hasGetter(Object.getPrototypeOf(prototype) as object | null);
}

/** A class whose meaning is not in its fields: a `Decimal`, an ORM's row, or getters over private fields. */
function isValueType(value: object): boolean {
  if (isLiteral(value)) return false;
  const fields = Object.keys(value);
  if (!('toJSON' in value) || typeof value.toJSON !== 'function') return fields.length === 0 && hasGetter(value);
  const json = (value.toJSON as () => unknown)();
  return typeof json !== 'object' || json === null || !fields.some((field) => field in json);
}

/** Copies a value into the types that can be stored, or throws a `PayloadError` with the path of one that cannot. */
export function toStorable(root: unknown, rootPath: string, spend: (characters: number) => void): unknown {
  const ancestors = new Set<object>();

  function refuse(path: string, what: string): never {
    throw new PayloadError(
      `${path} is ${what}, which cannot be stored. Use JSON values, Date, BigInt, Map, Set, Buffer or a DTO.`,
    );
  }

  function copyObject(value: object, path: string): unknown {
    if (Array.isArray(value)) return Array.from(value, (item, index) => copy(item, `${path}[${index}]`));
    if (types.isDate(value)) return Number.isNaN(value.getTime()) ? refuse(path, 'an invalid Date') : new Date(+value);
    if (types.isSet(value)) return new Set(copyObject([...value], path) as unknown[]);
    if (types.isMap(value)) return new Map(copyObject([...value], path) as [unknown, unknown][]);
    if (Buffer.isBuffer(value)) {
      spend(value.length);
      return value;
    }
    if (tagOf(value) !== 'Object' || isValueType(value)) {
      refuse(path, `an instance of ${(value.constructor as { name?: string } | undefined)?.name ?? tagOf(value)}`);
    }
    return Object.fromEntries(Object.entries(value).map(([key, item]) => [key, copy(item, `${path}.${key}`)]));
  }

  function copy(value: unknown, path: string): unknown {
    spend(typeof value === 'string' ? value.length + 1 : 1);
    if (typeof value === 'function' || typeof value === 'symbol') refuse(path, `a ${typeof value}`);
    if (typeof value !== 'object' || value === null) return value;
    if (ancestors.has(value)) refuse(path, 'a cycle');
    if (ancestors.size >= MAX_DEPTH) refuse(path, `nested more than ${MAX_DEPTH} deep`);
    ancestors.add(value);
    const copied = copyObject(value, path);
    ancestors.delete(value);
    return copied;
  }

  return copy(root, rootPath);
}
