import { text as readAll } from 'node:stream/consumers';
import type { Command } from 'commander';
import { toSpan } from '../admin/moment.js';
import { JobClient } from '../client/job.client.js';
import { decode } from '../job/codec.js';
import { EXIT, Stop } from './exit.js';
import { durationWithUnit, single, wholeNumber } from './flags.js';
import { answer, harmless, tell } from './terminal.js';
import { jsonCommand, visit, type StoreFlags } from './visit.js';

interface EnqueueFlags extends StoreFlags {
  queue: string;
  id?: string;
  delay?: string;
  at?: string;
  priority?: number;
  batch?: string;
  unique?: string;
}

export function addEnqueueCommand(program: Command): void {
  jsonCommand(program, 'enqueue', 'add a job')
    .argument('<name>', "the job's name")
    .argument('[payload]', 'JSON, or - to read it from standard input')
    .requiredOption('--queue <queue>', 'the queue that the job belongs to; "default" unless its @Job names one', single)
    .option('--id <id>', 'an id of your own, which makes the command safe to repeat', single)
    .option('--delay <duration>', 'wait this long, such as 30s or 2h', durationWithUnit)
    .option('--at <when>', 'wait until this time, such as "2027-01-03 14:30"', single)
    .option('--priority <number>', 'lower runs first', wholeNumber)
    .option('--batch <batch>', 'a label to find it by', single)
    .option('--unique <key>', 'add nothing while an unfinished job of this name has this key', single)
    .action(enqueue);
}

/** Takes plain JSON, or a payload as `export` prints it. */
function toPayload(json: string): unknown {
  let parsed: unknown;
  try {
    parsed = JSON.parse(json, (key, value: unknown) => {
      if (typeof value !== 'number' || Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
      throw new Error(`the number at "${key}" is too large to keep all its digits, so put it in quotes`);
    });
  } catch (error) {
    throw new Stop(EXIT.usage, `The payload cannot be read as JSON: ${(error as Error).message}`);
  }
  return decode(JSON.stringify(parsed));
}

function toRunAt(when: string): Date {
  const now = Date.now();
  const { first, last } = toSpan(when, '--at', now);
  // "2h" is an age, and a past time would run the job at once.
  if (last < now) throw new Stop(EXIT.usage, `--at ${when} is in the past. To wait for a while, use --delay.`);
  return new Date(first);
}

async function enqueue(url: string, name: string, json: string | undefined, flags: EnqueueFlags): Promise<void> {
  const { queue, id, delay, at, priority, batch, unique } = flags;
  const payload = json === undefined ? undefined : toPayload(json === '-' ? await readAll(process.stdin) : json);
  const runAt = at === undefined ? undefined : toRunAt(at);
  await visit(url, flags, async (_, app) => {
    const added = await app.get(JobClient).enqueue(name, payload, { queue, id, delay, runAt, priority, batch, unique });
    await answer(flags, added, () => harmless(added.id));
    if (added.duplicate) tell('Nothing was added: that job is there already.');
  });
}
