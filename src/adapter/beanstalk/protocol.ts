import { ConfigurationError } from '../../policy/errors.js';
import type { Reply } from './reply-parser.js';

const TUBE_NAME = /^(?!-)[A-Za-z0-9+/;.$_()-]{1,200}$/;
const MAX_SECONDS = 2 ** 32 - 1;

/** The answer to a `stats` command. */
export type Stats = Record<string, string>;

export function isTubeName(name: unknown): name is string {
  return typeof name === 'string' && TUBE_NAME.test(name);
}

/** The only text of a user's that goes into a command line passes through here. */
export function tubeName(name: unknown, owner: string): string {
  if (isTubeName(name)) return name;
  throw new ConfigurationError(
    `The tube of ${owner} would be ${JSON.stringify(name)}, which beanstalkd does not allow. ` +
      'A tube name is 1 to 200 letters, digits and - + / ; . $ _ ( ), and does not start with a hyphen.',
  );
}

/** Rounded up: the server reads the fraction of a second as the start of the next argument. */
export function seconds(ms: number): number {
  return Math.min(Math.max(0, Math.ceil(ms / 1_000)), MAX_SECONDS);
}

export function put(priority: number, delayMs: number, ttr: number, body: string): string {
  return `put ${priority} ${seconds(delayMs)} ${ttr} ${Buffer.byteLength(body)}\r\n${body}`;
}

/** The server's YAML is flat, so it is read line by line. Later versions quote some values. */
export function parseStats({ body }: Reply): Stats | undefined {
  if (!body) return undefined;
  const stats: Stats = {};
  for (const [, key, value] of body.toString().matchAll(/^([\w-]+): "?(.*?)"?$/gm)) stats[key] = value;
  return stats;
}

export function parseList({ body }: Reply): string[] {
  return Array.from(String(body).matchAll(/^- "?(.*?)"?$/gm), ([, item]) => item);
}
