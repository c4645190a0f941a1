import { Scope } from '@nestjs/common';
import type { StandardSchemaV1 } from '@standard-schema/spec';
import type { GateLimits } from '../adapter/contract/working.js';
import { label } from '../job/labels.js';
import { nextTick } from '../job/schedule.js';
import { ConfigurationError } from '../policy/errors.js';
import * as check from '../policy/validation.js';
import { CLASS_DECORATORS, declarationsOn, hooksOf, lineageOf, type Declaration, type Hook } from './declarations.js';
import { readPolicy, type JobPolicy } from './read-policy.js';

/** Any class, whatever its constructor takes. */
export type AnyClass<Instance = unknown> = abstract new (...args: never[]) => Instance;

type KeyOf = (payload: unknown) => unknown;

/** What a job has where its decorators are silent. */
export interface JobDefaults {
  policy: JobPolicy;
  priority: number;
  timeoutMs: number;
  delayMs: number;
}

/** A job class's decorators, inherited and checked. */
export interface JobSpec extends JobDefaults {
  type: AnyClass;
  name: string;
  aliases: readonly string[];
  queue: string;
  schema?: StandardSchemaV1;
  pick?: readonly string[];
  unique?: KeyOf;
  limit?: { key?: KeyOf; gate: GateLimits };
  schedules: readonly { cron: string; timeZone: string; payload: unknown }[];
  hooks: readonly Hook[];
}

export const priority: check.Check<number> = check.integer(0, 1_000_000);

const jobOptions = check.options({
  name: label,
  aliases: check.listOf(label),
  queue: label,
  priority,
  timeout: check.timeout,
  delay: check.duration,
  schema: check.satisfying<StandardSchemaV1>(
    'a Standard Schema, such as a zod or valibot schema',
    (value) => typeof (value as StandardSchemaV1 | null)?.['~standard']?.validate === 'function',
  ),
  pick: check.listOf(check.text),
  unique: check.callback<KeyOf>(),
  scope: check.satisfying<Scope>("a member of Nest's Scope", (value) => typeof value === 'number' && value in Scope),
});

const limitOptions = check.options({
  key: check.callback<KeyOf>(),
  concurrency: check.integer(1),
  rate: check.rate,
  breaker: check.options(
    { failures: check.integer(1), cooldown: check.positiveDuration, maxCooldown: check.positiveDuration },
    ['failures', 'cooldown'],
  ),
});

const recurringOptions = check.options({ timeZone: check.text, payload: check.anything });

function cooldowns(first: number, cap = Math.min(8 * first, check.MAX_DURATION_MS)): number[] {
  return first >= cap ? [cap] : [first, ...cooldowns(2 * first, cap)];
}

function readLimit({ args }: Declaration, path: string): JobSpec['limit'] {
  const { key, concurrency, rate, breaker } = limitOptions(args[0], path);
  if (!concurrency && !rate && !breaker) {
    throw new ConfigurationError(`${path} limits nothing. Give it a concurrency, a rate or a breaker.`);
  }
  if (breaker?.maxCooldown && breaker.maxCooldown < breaker.cooldown) {
    check.refuse(`${path}.breaker.maxCooldown`, 'at least the cooldown', breaker.maxCooldown);
  }
  const gate = {
    concurrency,
    rate,
    breaker: breaker && { failures: breaker.failures, cooldownsMs: cooldowns(breaker.cooldown, breaker.maxCooldown) },
  };
  return { key, gate };
}

function readSchedule({ args }: Declaration, path: string): JobSpec['schedules'][number] {
  const cron = check.text(args[0], path).trim().replace(/\s+/g, ' ');
  const { timeZone = 'UTC', payload } = recurringOptions(args[1], path);
  try {
    nextTick(cron, timeZone, Date.now());
  } catch (error) {
    const cause = (error as Error).message.split('\n')[0];
    throw new ConfigurationError(`${path} cannot schedule "${cron}" in the time zone "${timeZone}": ${cause}`);
  }
  return { cron, timeZone, payload };
}

function uses(layers: readonly object[], decorator: Declaration['decorator']): Declaration[] {
  return layers.flatMap(declarationsOn).filter((declaration) => declaration.decorator === decorator);
}

/** Where a job's policy is written, the least specific first: each class, and then its own `perform`. */
function policyLayers(type: object): object[] {
  return lineageOf(type).flatMap((layer) => {
    const perform: unknown = Object.getOwnPropertyDescriptor(Object((layer as AnyClass).prototype), 'perform')?.value;
    return typeof perform === 'function' ? [layer, perform] : [layer];
  });
}

/** A class with only policy decorators or hooks is a job if it has `perform`. Otherwise they are for the interceptor. */
export function isJobClass(value: unknown): value is AnyClass {
  if (typeof value !== 'function') return false;
  const lineage = lineageOf(value);
  if (CLASS_DECORATORS.some((decorator) => uses(lineage, decorator).length > 0)) return true;
  if (typeof (value.prototype as { perform?: unknown } | undefined)?.perform !== 'function') return false;
  return policyLayers(value).flatMap(declarationsOn).length + hooksOf(value).length > 0;
}

export function readJob(type: AnyClass, defaults: JobDefaults): JobSpec {
  const lineage = lineageOf(type);
  const owner = type.name || 'An anonymous job class';
  const read = (layers: readonly object[]): ReturnType<typeof jobOptions> =>
    // On one class the top decorator wins: it was applied last, as one that is called by hand is.
    Object.assign(
      {},
      ...layers
        .flatMap((layer) => uses([layer], 'Job').reverse())
        .map(({ args }) => jobOptions(args[0], `${owner}: @Job`)),
    ) as object;
  const [own, merged] = [read([type]), read(lineage)];
  const limit = uses(lineage, 'JobLimit').at(-1);
  if (lineage.some((layer) => uses([layer], 'JobLimit').length > 1)) {
    throw new ConfigurationError(`${owner} has two @JobLimit decorators, but a job has one gate. Merge them.`);
  }
  return {
    type,
    name: own.name ?? label(type.name, `${owner}: its name (set one with @Job({ name }))`),
    aliases: own.aliases ?? [],
    queue: merged.queue ?? 'default',
    priority: merged.priority ?? defaults.priority,
    timeoutMs: merged.timeout ?? defaults.timeoutMs,
    delayMs: merged.delay ?? defaults.delayMs,
    schema: merged.schema,
    pick: merged.pick,
    unique: merged.unique,
    policy: readPolicy(defaults.policy, policyLayers(type), owner),
    limit: limit && readLimit(limit, `${owner}: @JobLimit`),
    schedules: uses([type], 'Recurring').map((use) => readSchedule(use, `${owner}: @Recurring`)),
    hooks: hooksOf(type),
  };
}
