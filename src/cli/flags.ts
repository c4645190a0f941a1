import { InvalidArgumentError, type Command } from 'commander';
import type { JobFilter } from '../admin/index.js';
import { toSpan } from '../admin/moment.js';
import { ConfigurationError } from '../policy/errors.js';
import { positiveDuration } from '../policy/validation.js';

/** The flags of `withFilter`, as Commander gives them. */
export type FilterFlags = Omit<JobFilter, 'ids'> & { id?: string[] };

/** A flag's text. An empty one is most likely an unset shell variable, which must not widen a filter. */
export function single(value: string, earlier?: unknown): string {
  if (earlier !== undefined) throw new InvalidArgumentError('It can be given only once.');
  if (value === '') throw new InvalidArgumentError('It is empty.');
  return value;
}

export function repeated(value: string, earlier: string[] = []): string[] {
  return [...earlier, single(value)];
}

export function commaSeparated(value: string, earlier: string[] = []): string[] {
  return [...earlier, ...value.split(',').map((item) => single(item.trim()))];
}

export function wholeNumber(value: string): number {
  if (!/^(\d+|\d{1,3}(,\d{3})+)$/.test(value.trim())) throw new InvalidArgumentError('It must be a whole number.');
  return Number(value.replaceAll(',', ''));
}

export function positiveNumber(value: string): number {
  const number = wholeNumber(value);
  if (number === 0) throw new InvalidArgumentError('It must be 1 or more.');
  return number;
}

/** Reads `100/s`, `600/min` or `5/30s`. */
export function toRate(value: string): { max: number; per: number } {
  const [, max, amount, unit] = /^([\d,]+) ?\/ ?([\d.]*) ?([a-z]+)$/i.exec(value.trim()) ?? [];
  if (!max) throw new InvalidArgumentError('Write jobs per time, such as 100/s or 5/30s.');
  return { max: wholeNumber(max), per: positiveDuration(`${amount || 1}${unit}`, 'The time in --rate') };
}

/** A bare number would be read as milliseconds, which is rarely what is meant on a command line. */
export function durationWithUnit(value: string): string {
  if (!/[a-z]/i.test(value)) throw new InvalidArgumentError('Give it a unit, such as 30s or 2h.');
  return value;
}

export function withFilter(command: Command): Command {
  return command
    .optionsGroup('Filter (a job must meet every condition):')
    .option('--id <id>', 'a job id; repeatable', repeated)
    .option('--name <name>', 'a job name; repeatable', repeated)
    .option('--queue <queue>', 'a queue; repeatable', repeated)
    .option('--state <states>', 'pending, running, completed, dead or cancelled, with commas between', commaSeparated)
    .option('--batch <batch>', 'a batch; repeatable', repeated)
    .option('--key <key>', 'the key of a @JobLimit', single)
    .option('--group <group>', 'a group that "retriable failures" shows', single)
    .option('--error <text>', 'text in the last error', single)
    .option('--from <when>', 'finished (or else enqueued) no earlier: 2027-01-03, "2027-01-03 14:30", 2h', single)
    .option('--to <when>', 'and no later; a date means the end of that day', single)
    .optionsGroup('Options:');
}

/** Ages are turned into times here, once, so that a preview and the change after it cover the same window. */
export function toFilter({ id, name, queue, state, batch, key, group, error, from, to, all }: FilterFlags): JobFilter {
  const now = Date.now();
  // Times are shown to the second, and one that is copied into --to must cover the job that it came from.
  const last = typeof to === 'string' ? to.replace(/(\d:\d\d:\d\d)\s*$/, '$1.999') : to;
  const window = { from: from && toSpan(from, '--from', now).first, to: last && toSpan(last, '--to', now).last };
  if (Number(window.from) > Number(window.to)) throw new ConfigurationError('--from is later than --to. Swap them.');
  return { ids: id, name, queue, state, batch, key, group, error, ...window, all };
}
