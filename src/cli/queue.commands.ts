import type { Command } from 'commander';
import type { JobAdmin, QueueLimits } from '../admin/index.js';
import { suggest } from '../policy/validation.js';
import { EXIT, Stop } from './exit.js';
import { toRate, wholeNumber } from './flags.js';
import { answer, tell } from './terminal.js';
import { jsonCommand, visit, type StoreFlags } from './visit.js';

type LimitFlags = StoreFlags & { [K in keyof QueueLimits]: QueueLimits[K] | false };

const orNone =
  <T>(parse: (value: string) => T) =>
  (value: string): T | false =>
    value !== 'none' && parse(value);

export function addQueueCommands(program: Command): void {
  const gate = (name: string, description: string): Command =>
    jsonCommand(program, name, description).argument('<queue>', "the queue's name");
  gate('pause', 'stop all workers from starting jobs of a queue').action(setPaused(true));
  gate('resume', 'end a pause').action(setPaused(false));
  gate('limit', 'limit a queue across all workers')
    .option('--concurrency <count>', 'jobs at once, or "none"', orNone(wholeNumber))
    .option('--rate <rate>', 'jobs per time, such as 100/s, or "none"', orNone(toRate))
    .action(limit);
}

/** A queue needs no jobs to be paused or limited, but a name that nothing uses may be a slip. */
async function warnIfUnknown(admin: JobAdmin, queue: string): Promise<void> {
  const { queues, workers } = await admin.stats();
  const known = [...new Set([...queues.map((one) => one.queue), ...workers.flatMap((one) => Object.keys(one.queues))])];
  if (!known.includes(queue)) tell(`warning: No job or worker uses the queue "${queue}". ${suggest(queue, known)}`);
}

function setPaused(paused: boolean) {
  return (url: string, queue: string, flags: StoreFlags): Promise<void> =>
    visit(url, flags, async (admin) => {
      await warnIfUnknown(admin, queue);
      await (paused ? admin.pause(queue) : admin.resume(queue));
      await answer(flags, { queue, paused }, () => `${paused ? 'Paused' : 'Resumed'} the queue "${queue}".`);
    });
}

async function limit(url: string, queue: string, flags: LimitFlags): Promise<void> {
  const limits = {
    concurrency: flags.concurrency === false ? null : flags.concurrency,
    rate: flags.rate === false ? null : flags.rate,
  };
  if (limits.concurrency === undefined && limits.rate === undefined) {
    throw new Stop(EXIT.usage, 'Give --concurrency or --rate. Set one to "none" to lift it.');
  }
  await visit(url, flags, async (admin) => {
    await warnIfUnknown(admin, queue);
    await admin.limit(queue, limits);
    await answer(flags, { queue, ...limits }, () => `Set the limits of the queue "${queue}".`);
  });
}
