import { CommanderError } from 'commander';
import { ConfigurationError } from '../policy/errors.js';
import { tell } from './terminal.js';

export const EXIT = { ok: 0, failed: 1, usage: 2, partial: 3, interrupted: 130 } as const;

/** Ends a command with a message and an exit code. */
export class Stop extends Error {
  constructor(
    readonly exitCode: number,
    message: string,
  ) {
    super(message);
  }
}

/** The library names a bad value by its place in a call, such as `admin.find(filter).ids[0]`. */
const OPTION_PATH = /\b(?:admin\.\w+\((?:filter|options|limits)\)|enqueue options)\.(\w+)(?:\[\d+\]|\.max)?/g;

/** The options whose flags have another name. */
const FLAGS: Record<string, string> = { ids: 'id', runAt: 'at' };

/** Prints why a command failed, and gives its exit code. */
export function reportFailure(error: unknown): number {
  if (error instanceof CommanderError) return error.exitCode === 0 ? EXIT.ok : EXIT.usage;
  const message = error instanceof Error ? error.message : String(error);
  tell(`error: ${message.replace(OPTION_PATH, (_, key: string) => `--${FLAGS[key] ?? key}`)}`);
  if (error instanceof Stop) return error.exitCode;
  return error instanceof ConfigurationError ? EXIT.usage : EXIT.failed;
}
