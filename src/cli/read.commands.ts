import type { Command } from 'commander';
import type { JobAdmin, JobFilter } from '../admin/index.js';
import { JobNotFoundError } from '../job/errors.js';
import { positiveNumber, single, toFilter, withFilter, type FilterFlags } from './flags.js';
import { jobCount } from './format.js';
import { answer, print, tell, withProgress } from './terminal.js';
import { failuresView, jobAsJson, jobView, listView, statsView } from './views.js';
import { jsonCommand, storeCommand, visit, type StoreFlags } from './visit.js';

type Flags = StoreFlags & FilterFlags & { limit: number; cursor?: string };

const EXPORT_PAGE = 200;

export function addReadCommands(program: Command): void {
  jsonCommand(program, 'stats', 'show queues, workers, open breakers and schedules').action(stats);
  withFilter(jsonCommand(program, 'failures', 'group dead jobs by their error'))
    .option('--limit <count>', 'how many groups to show', positiveNumber, 20)
    .action(failures);
  withFilter(jsonCommand(program, 'list', 'list jobs'))
    .option('--limit <count>', 'how many jobs to show', positiveNumber, 50)
    .option('--cursor <cursor>', 'go on after an earlier page', single)
    .action(list);
  jsonCommand(program, 'show', 'show one job, with its payload and errors')
    .argument('<id>', "the job's id")
    .action(show);
  withFilter(storeCommand(program, 'export', 'print whole jobs as JSON Lines')).action((url: string, flags: Flags) =>
    visit(url, flags, (admin) => exportJobs(admin, toFilter(flags))),
  );
}

function stats(url: string, flags: StoreFlags): Promise<void> {
  return visit(url, flags, async (admin) => {
    const all = await admin.stats();
    await answer(flags, all, () => statsView(all));
  });
}

function failures(url: string, flags: Flags): Promise<void> {
  return visit(url, flags, async (admin) => {
    const found = await admin.failures(toFilter(flags), { limit: flags.limit + 1 });
    const groups = found.slice(0, flags.limit);
    const data = groups.map((group) => ({ ...group, sample: jobAsJson(group.sample) }));
    await answer(flags, data, () => (found.length > 0 ? failuresView(groups) : 'No dead job matches.'));
    if (found.length > groups.length) tell('There are more groups. Raise --limit to see them.');
  });
}

function list(url: string, flags: Flags): Promise<void> {
  return visit(url, flags, async (admin) => {
    const { jobs, cursor } = await admin.find(toFilter(flags), { limit: flags.limit, cursor: flags.cursor });
    const data = { jobs: jobs.map(jobAsJson), cursor };
    await answer(flags, data, () => (jobs.length > 0 ? listView(jobs) : 'No job matches.'));
    if (cursor && !flags.json) tell(`There are more. For the next page, add: --cursor ${cursor}`);
  });
}

function show(url: string, id: string, flags: StoreFlags): Promise<void> {
  return visit(url, flags, async (admin) => {
    const job = await admin.get(id);
    if (!job) throw new JobNotFoundError(id);
    await answer(flags, jobAsJson(job), () => jobView(job));
  });
}

async function exportJobs(admin: JobAdmin, filter: JobFilter): Promise<void> {
  const write = async (advance?: (done: number) => void): Promise<number> => {
    let done = 0;
    let cursor: string | undefined;
    do {
      const page = await admin.find(filter, { limit: EXPORT_PAGE, cursor });
      if (page.jobs.length > 0) await print(page.jobs.map((job) => JSON.stringify(jobAsJson(job))).join('\n'));
      done += page.jobs.length;
      advance?.(done);
      cursor = page.cursor;
    } while (cursor);
    return done;
  };
  const showsBar = process.stderr.isTTY && !process.stdout.isTTY;
  tell(`Exported ${jobCount(showsBar ? await withProgress(await admin.count(filter), write) : await write())}.`);
}
