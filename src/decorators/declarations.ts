import 'reflect-metadata';
import { ConfigurationError } from '../policy/errors.js';

/** The decorators that go on a method of a job. */
export type HookKind = 'BeforeException' | 'AroundException' | 'AfterException' | 'OnDead' | 'OnSuccess';

/** One use of a decorator, as it was written. Boot checks the arguments, where it can name the job. */
export interface Declaration {
  decorator: 'Job' | 'MaxRetry' | 'Backoff' | 'RetryOn' | 'DiscardOn' | 'JobLimit' | 'Recurring';
  args: readonly unknown[];
}

export interface Hook {
  kind: HookKind;
  method: string | symbol;
}

/** A decorator for a class or for one handler method. */
export type PolicyDecorator = ClassDecorator & MethodDecorator;

// Registered symbols, so that the ESM and the CommonJS build read each other's metadata.
const DECLARATIONS = Symbol.for('nestjs-retriable:declarations');
const HOOKS = Symbol.for('nestjs-retriable:hooks');

/** The decorators that make a class a job, and mean nothing on a method. */
export const CLASS_DECORATORS: readonly Declaration['decorator'][] = ['Job', 'JobLimit', 'Recurring'];

function own<T>(key: symbol, target: object): T[] {
  return (Reflect.getOwnMetadata(key, target) as T[] | undefined) ?? [];
}

/** A class and its parents, the furthest parent first. */
export function lineageOf(type: object): object[] {
  const parent = Object.getPrototypeOf(type) as object | null;
  return typeof parent === 'function' && parent !== Function.prototype ? [...lineageOf(parent), type] : [type];
}

/** What is written on this very class or method, from top to bottom. */
export function declarationsOn(target: object): Declaration[] {
  return own(DECLARATIONS, target);
}

export function declare(decorator: Declaration['decorator'], ...args: unknown[]): PolicyDecorator {
  return (target: object, key?: string | symbol, descriptor?: PropertyDescriptor): void => {
    if (key !== undefined && CLASS_DECORATORS.includes(decorator)) {
      const { name } = typeof target === 'function' ? target : target.constructor;
      throw new ConfigurationError(`@${decorator} goes on the class ${name}, not on its method ${String(key)}.`);
    }
    // Nest too keeps a method's metadata on its function, and decorators that wrap a method copy it over.
    const holder = key === undefined ? target : ((descriptor?.value ?? Reflect.get(target, key)) as object);
    // Decorators are applied from the bottom up.
    Reflect.defineMetadata(DECLARATIONS, [{ decorator, args }, ...declarationsOn(holder)], holder);
  };
}

export function declareHook(kind: HookKind): MethodDecorator {
  return (target, method): void => {
    if (typeof target === 'function') {
      throw new ConfigurationError(`@${kind} goes on an instance method of ${target.name}.`);
    }
    const type = target.constructor;
    const hooks = own<Hook>(HOOKS, type);
    const below = hooks.findIndex((hook) => hook.method === method);
    Reflect.defineMetadata(HOOKS, hooks.toSpliced(below < 0 ? hooks.length : below, 0, { kind, method }), type);
  };
}

/** The hooks of a class in written order, parents first. A method that is overridden keeps its first place. */
export function hooksOf(type: object): Hook[] {
  return lineageOf(type)
    .flatMap((ancestor) => own<Hook>(HOOKS, ancestor))
    .filter((hook, index, all) => all.findIndex((it) => it.kind === hook.kind && it.method === hook.method) === index);
}
