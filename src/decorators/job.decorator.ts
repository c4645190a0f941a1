/* oxlint-disable typescript/no-explicit-any -- lets a callback declare the payload's type on its parameter */
import { Injectable, type Scope, type ScopeOptions } from '@nestjs/common';
import { SCOPE_OPTIONS_METADATA } from '@nestjs/common/constants.js';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { Duration } from '../policy/validation.js';
import { declare } from './declarations.js';

/** Options of `@Job`. */
export interface JobOptions {
  /** What the job is stored under. Default: the class name. */
  name?: string;
  /** Earlier names, so that jobs stored under them still run. */
  aliases?: readonly string[];
  /** Default: `'default'`. */
  queue?: string;
  /** From 0 to 1,000,000; lower runs first. Default: 500. */
  priority?: number;
  /** How long one run may take, or `false` for no limit. Default: `'30m'`. */
  timeout?: Duration | false;
  /** How long after its enqueue the job is first due. */
  delay?: Duration;
  /** A Standard Schema (zod, valibot…), checked at enqueue. Its input is stored, and `perform` gets its output. */
  schema?: StandardSchemaV1;
  /** The keys of the payload to store. Others are left out. */
  pick?: readonly string[];
  /** Gives a key that only one unfinished job of this name may hold. */
  unique?: (payload: any) => string | number;
  /** Nest's injection scope. `Scope.REQUEST` makes an instance for each run. */
  scope?: Scope;
}

/** Options of `@JobLimit`. Each limit is held across all workers. */
export interface JobLimitOptions {
  /** Gives each key limits of its own. Without it, all jobs of the class share them. */
  key?: (payload: any) => string | number;
  /** The most runs at one time. */
  concurrency?: number;
  /** At most `max` runs start in any window of `per`. */
  rate?: { max: number; per: Duration };
  /**
   * After `failures` in a row, jobs wait for `cooldown` and spend no retries. Then one probe runs. Each probe that
   * fails doubles the cooldown, up to `maxCooldown` (default: 8 times `cooldown`).
   */
  breaker?: { failures: number; cooldown: Duration; maxCooldown?: Duration };
}

/** Options of `@Recurring`. */
export interface RecurringOptions {
  /** An IANA name such as `'Europe/Paris'`. Default: `'UTC'`, so that every machine agrees. */
  timeZone?: string;
  payload?: unknown;
}

/** Makes a class with a `perform` method a job. It implies `@Injectable()`. */
export function Job(options: JobOptions = {}): ClassDecorator {
  return (target, ...rest): void => {
    declare('Job', options)(target, ...rest);
    const inherited = Reflect.getMetadata(SCOPE_OPTIONS_METADATA, target) as ScopeOptions | undefined;
    Injectable(options?.scope === undefined ? inherited : { ...inherited, scope: options.scope })(target);
  };
}

/** Limits concurrency and rate, and adds a circuit breaker, for a job or for each of its keys. */
export function JobLimit(options: JobLimitOptions): ClassDecorator {
  return declare('JobLimit', options);
}

/** Enqueues one job for each tick of a cron expression, across all processes. Missed ticks become one. */
export function Recurring(cron: string, options: RecurringOptions = {}): ClassDecorator {
  return declare('Recurring', cron, options);
}
