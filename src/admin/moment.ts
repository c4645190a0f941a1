import { types } from 'node:util';
import { duration, refuse } from '../policy/validation.js';

/**
 * A point in time: a `Date`, milliseconds since the epoch, or text such as `'2027-01-03'`, `'3 Jan 2027'`,
 * `'2027-01-03 14:30'`, `'2027-01-03T14:30:00Z'`, `'yesterday'` or `'2h'` (two hours ago). A date without a time is
 * that whole day, and text without an offset is in this process's time zone.
 */
export type Moment = Date | number | string;

/** The first and the last millisecond of a moment. They differ only for a whole day. */
export interface Span {
  first: number;
  last: number;
}

const EXPECTED =
  "a date such as '2027-01-03', '2027-01-03 14:30' or '2027-01-03T14:30:00Z' (the year first), or an age such as '2h'";
const MONTHS = 'january february march april may june july august september october november december'.split(' ');
const TIME = String.raw`(?:(?:t|,? )(?<hour>\d\d?):(?<minute>\d\d)(?::(?<second>\d\d)(?:[.,](?<fraction>\d{1,9}))?)?(?: ?(?<zone>z|utc|gmt|[+-]\d\d(?::?\d\d)?))?)?`;
const DATES = [
  String.raw`(?<year>\d{4})[-/.](?<month>\d\d?)[-/.](?<day>\d\d?)`,
  String.raw`(?<day>\d\d?)[ -](?<month>[a-z]{3,9})(?:-|,? )(?<year>\d{4})`,
  String.raw`(?<month>[a-z]{3,9}) (?<day>\d\d?),? (?<year>\d{4})`,
].map((date) => new RegExp(`^${date}${TIME}$`));
const AGE = /^(\d+(?:\.\d+)? ?[a-z]+)(?: ago)?$/;

/** Reads a moment. Ages count back from `now`. Forms such as `01/03/2027` mean two things, and are refused. */
export function toSpan(value: unknown, path: string, now: number): Span {
  const span = typeof value === 'string' ? readText(value, path, now) : readValue(value);
  return span && !Number.isNaN(span.first) ? span : refuse(path, EXPECTED, value);
}

function readValue(value: unknown): Span | undefined {
  return types.isDate(value) || typeof value === 'number' ? instant(new Date(value).getTime()) : undefined;
}

function readText(typed: string, path: string, now: number): Span | undefined {
  const text = typed.trim().toLowerCase().replace(/\s+/g, ' ');
  if (text === 'now') return instant(now);
  if (text === 'today' || text === 'yesterday') {
    const today = new Date(now);
    return wholeDay(today.getFullYear(), today.getMonth(), today.getDate() - (text === 'today' ? 0 : 1));
  }
  const age = AGE.exec(text);
  if (age) return instant(now - duration(age[1], path));
  const parts = DATES.map((form) => form.exec(text)?.groups).find(Boolean);
  return parts && readParts(parts);
}

function readParts(parts: Record<string, string | undefined>): Span | undefined {
  const { hour, minute, second = '00', fraction = '', zone } = parts;
  const [year, day] = [Number(parts.year), Number(parts.day)];
  const month = (Number(parts.month) || MONTHS.findIndex((name) => name.startsWith(parts.month!)) + 1) - 1;
  // Date would turn 30 February into a day in March.
  const date = new Date(Date.UTC(year, month, day));
  if (date.getUTCFullYear() !== year || date.getUTCMonth() !== month) return undefined;
  if (hour === undefined) return wholeDay(year, month, day);
  const time = `${hour.padStart(2, '0')}:${minute}:${second}.${fraction.padEnd(3, '0').slice(0, 3)}`;
  return instant(Date.parse(`${date.toISOString().slice(0, 10)}T${time}${isoOffset(zone)}`));
}

function isoOffset(zone: string | undefined): string {
  if (zone === undefined) return '';
  return /^[+-]/.test(zone) ? `${zone.slice(0, 3)}:${zone.length > 3 ? zone.slice(-2) : '00'}` : 'Z';
}

function instant(at: number): Span {
  return { first: at, last: at };
}

function wholeDay(year: number, month: number, day: number): Span {
  return { first: new Date(year, month, day).getTime(), last: new Date(year, month, day + 1).getTime() - 1 };
}
