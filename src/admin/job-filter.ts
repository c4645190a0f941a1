import type { Type } from '@nestjs/common';
import type { Selection } from '../adapter/index.js';
import type { JobRegistry } from '../execution/job.registry.js';
import { label, printable, toKey } from '../job/labels.js';
import { JOB_STATES, type JobState } from '../job/record.js';
import { ConfigurationError } from '../policy/errors.js';
import { boolean, listOf, oneOf, options, satisfying, type Check } from '../policy/validation.js';
import { toSpan, type Moment } from './moment.js';

/** Chooses the jobs that meet every condition given. A list matches any of its members, and an empty one nothing. */
export interface JobFilter {
  ids?: readonly string[];
  /** A job class or a name. Either covers the job's aliases, where this process defines the job. */
  name?: Type | string | readonly (Type | string)[];
  queue?: string | readonly string[];
  state?: JobState | readonly JobState[];
  batch?: string | readonly string[];
  /** The key of a `@JobLimit`. */
  key?: string | number;
  /** A group of dead jobs, from `failures()`. */
  group?: string;
  /** Text to find in the name and message of the last error, in upper or lower case. */
  error?: string;
  /** The window, with both ends included, in which a job finished or, if it has not, was enqueued. */
  from?: Moment;
  to?: Moment;
  /** Lets a call that changes jobs go without any other condition. */
  all?: boolean;
}

/** A checked filter, in the terms of the adapter contract. */
export interface Scope {
  ids?: readonly string[];
  /** One for each state. None where the filter can match nothing. */
  selections: readonly Selection[];
}

/** How one call reads its filter. */
export interface FilterUse {
  /** The call, for messages. */
  call: string;
  /** The states that it can work on. */
  states: readonly JobState[];
  /** The states that it works on unless told, where these are fewer. */
  defaultStates?: readonly JobState[];
  changes?: boolean;
}

function oneOrMany<T>(item: Check<T>): Check<T[]> {
  return (value, path) => (Array.isArray(value) ? [...new Set(listOf(item)(value, path))] : [item(value, path)]);
}

/** A blank field of a search form is no condition. In a change it is more likely an unset variable. */
function orBlank<T>(check: Check<T>, use: FilterUse): Check<T | undefined> {
  return (value, path) => {
    if (value !== '') return check(value, path);
    if (!use.changes) return undefined;
    throw new ConfigurationError(`${path} is empty. Give it a value or leave it out; { all: true } means every job.`);
  };
}

function namesIn(registry: JobRegistry): Check<string[]> {
  return (value, path) => {
    const definition = typeof value === 'function' ? registry.get(value as Type) : registry.find(label(value, path));
    return definition ? [definition.name, ...definition.aliases] : [value as string];
  };
}

const group = satisfying<string>(
  'the 16 hex digits of a group from failures()',
  (value) => typeof value === 'string' && /^[\da-f]{16}$/.test(value),
);

const errorText = satisfying<string>(
  'one line of text, of at most 1,000 characters',
  (value) => typeof value === 'string' && value.length <= 1_000 && printable(value) === value,
);

/** Checks a filter. Ages in it count back from `now`. */
export function toScope(filter: unknown, use: FilterUse, registry: JobRegistry, now: number): Scope {
  const path = `${use.call}(filter)`;
  const moment = orBlank((value, at) => toSpan(value, at, now), use);
  const { all, ...given } = options({
    ids: orBlank(oneOrMany(label), use),
    name: orBlank(oneOrMany(namesIn(registry)), use),
    queue: orBlank(oneOrMany(label), use),
    state: orBlank(oneOrMany(oneOf(use.states)), use),
    batch: orBlank(oneOrMany(label), use),
    key: orBlank(toKey, use),
    group: orBlank(group, use),
    error: orBlank(errorText, use),
    from: moment,
    to: moment,
    all: boolean,
  })(filter ?? {}, path);

  if (use.changes && !all && Object.keys(given).length === 0) {
    throw new ConfigurationError(`${path} is empty. Say which jobs to change, or pass { all: true } for every job.`);
  }
  if (given.from && given.to && given.from.first > given.to.last) {
    throw new ConfigurationError(`${path}.from is later than its "to", so no job could match. Swap them.`);
  }

  const conditions = {
    names: given.name && [...new Set(given.name.flat())],
    queues: given.queue,
    batches: given.batch,
    key: given.key,
    group: given.group,
    error: given.error,
    from: given.from?.first,
    to: given.to?.last,
  };
  if ([given.ids, given.name, given.queue, given.batch].some((list) => list?.length === 0)) return { selections: [] };
  const stated = Object.fromEntries(Object.entries(conditions).filter(([, value]) => value !== undefined));
  const states: readonly JobState[] = given.state ?? use.defaultStates ?? use.states;
  return {
    ids: given.ids,
    // In the order of a job's life, so that a job which moves on during a call is still met.
    selections: JOB_STATES.filter((state) => states.includes(state) && (!given.group || state === 'dead')).map(
      (state) => ({ ...stated, state }),
    ),
  };
}
