import type { Command } from 'commander';
import ms from 'ms';
import { asOfNow } from '../admin/as-of-now.js';
import type { BulkOptions, JobAdmin, JobFilter } from '../admin/index.js';
import { EXIT, Stop } from './exit.js';
import { single, toFilter, toRate, withFilter, type FilterFlags } from './flags.js';
import { jobCount, number } from './format.js';
import { agrees, answer, tell, withProgress } from './terminal.js';
import { jsonCommand, visit, type StoreFlags } from './visit.js';

interface Flags extends StoreFlags, FilterFlags {
  dryRun?: boolean;
  yes?: boolean;
  into?: string;
  rate?: { max: number; per: number };
  keepSteps?: boolean;
}

interface Result {
  matched: number;
  uniqueTaken?: number;
}

/** One kind of bulk change, and the words for it. */
interface Kind {
  command: string;
  description: string;
  verb: string;
  done: string;
  call(admin: JobAdmin, filter: JobFilter, how: BulkOptions, flags: Flags): Promise<Result>;
}

const REPLAY: Kind = {
  command: 'replay',
  description: 'make dead jobs pending again, as if they had never run',
  verb: 'replay',
  done: 'Replayed',
  call: (admin, filter, how, { into, rate, keepSteps }) =>
    admin.replay(filter, { ...how, queue: into, rate, keepSteps }),
};

const OTHERS: Kind[] = [
  {
    command: 'run-now',
    description: 'make scheduled and retrying jobs due now',
    verb: 'hasten',
    done: 'Hastened',
    call: (admin, filter, how) => admin.runNow(filter, how),
  },
  {
    command: 'cancel',
    description: 'cancel pending and running jobs',
    verb: 'cancel',
    done: 'Cancelled',
    call: (admin, filter, how) => admin.cancel(filter, how),
  },
  {
    command: 'delete',
    description: 'remove jobs for good, in any state unless --state names one',
    verb: 'delete',
    done: 'Deleted',
    call: (admin, filter, how) => admin.delete(filter, how),
  },
];

export function addChangeCommands(program: Command): void {
  const add = (kind: Kind): Command =>
    withFilter(jsonCommand(program, kind.command, kind.description))
      .option('--all', 'go without a filter')
      .option('--dry-run', 'count the jobs and change none')
      .option('-y, --yes', 'do not ask first')
      .action((url: string, flags: Flags) => change(kind, url, flags));
  add(REPLAY)
    .option('--rate <rate>', 'spread the jobs out, such as 100/s or 5/30s', toRate)
    .option('--into <queue>', 'replay into this queue', single)
    .option('--keep-steps', 'keep the results of finished steps');
  OTHERS.forEach(add);
}

async function change(kind: Kind, url: string, flags: Flags): Promise<void> {
  const given = toFilter(flags);
  if (Object.values(given).every((value) => value === undefined)) {
    throw new Stop(
      EXIT.usage,
      `Say which jobs to ${kind.verb}, with a filter such as --name or --group, or pass --all.`,
    );
  }
  await visit(url, flags, async (admin) => {
    const asks = !flags.dryRun && !flags.yes && flags.id?.length !== 1;
    const filter = asks ? await asOfNow(admin, given) : given;
    const call = (how: BulkOptions): Promise<Result> => kind.call(admin, filter, how, flags);
    const preview = await call({ dryRun: true });
    const pace = flags.rate && preview.matched > 1 ? ` over ${spread(preview.matched, flags.rate)}` : '';
    const what = `${kind.verb} ${jobCount(preview.matched)}${pace}`;
    if (flags.dryRun) return answer(flags, preview, () => `Would ${what}. Nothing was changed.`);

    if (asks && preview.matched > 0) await confirm(what);
    // With nothing to confirm, nothing is done: a broker's jobs that have matched since were never agreed to.
    const { result, changed } =
      preview.matched > 0 ? await run(kind, preview.matched, call) : { result: preview, changed: 0 };
    await answer(flags, result, () =>
      changed === result.matched
        ? `${kind.done} ${jobCount(changed)}.`
        : `${kind.done} ${number(changed)} of ${jobCount(result.matched)}.`,
    );
    reportLeftovers(kind, result, new Set(flags.id).size);
  });
}

function spread(jobs: number, { max, per }: NonNullable<Flags['rate']>): string {
  return `about ${ms(Math.ceil((jobs * per) / max), { long: true })}`;
}

async function confirm(what: string): Promise<void> {
  if (!process.stdin.isTTY) {
    throw new Stop(EXIT.usage, `This would ${what}, and there is no terminal to ask on. Pass --yes to go ahead.`);
  }
  if (!(await agrees(`This will ${what}. Go ahead?`))) throw new Stop(EXIT.failed, 'Nothing was changed.');
}

/** Makes the change. A signal ends it between two batches, so that the count it leaves is exact. */
async function run(
  kind: Kind,
  total: number,
  call: (how: BulkOptions) => Promise<Result>,
): Promise<{ result: Result; changed: number }> {
  const interruption = new AbortController();
  const interrupt = (): void => interruption.abort(new Stop(EXIT.interrupted, 'Interrupted.'));
  process.once('SIGINT', interrupt).once('SIGTERM', interrupt);
  let changed = 0;
  try {
    const result = await withProgress(total, (advance) =>
      call({
        signal: interruption.signal,
        onProgress(progress) {
          changed = progress.changed;
          advance(progress.matched);
        },
      }),
    );
    return { result, changed };
  } catch (error) {
    tell(`${kind.done} ${number(changed)} of ${jobCount(total)} so far. Run the command again for the rest.`);
    throw error;
  } finally {
    process.off('SIGINT', interrupt).off('SIGTERM', interrupt);
  }
}

function reportLeftovers(kind: Kind, { matched, uniqueTaken }: Result, ids: number): void {
  if (uniqueTaken) {
    throw new Stop(EXIT.partial, `Left ${jobCount(uniqueTaken)} whose unique key another job holds. Try again later.`);
  }
  if (matched < ids) {
    const missed = jobCount(ids - matched);
    throw new Stop(EXIT.partial, `Could not ${kind.verb} ${missed} named by --id: not found, or in another state.`);
  }
}
