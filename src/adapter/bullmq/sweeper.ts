import type { Queue } from 'bullmq';
import { knows } from '../knows.js';
import { MAX_BATCH } from '../contract/constants.js';
import type { RetentionRule } from '../contract/working.js';
import type { BullJob } from './bull-job.js';
import { jobsAt } from './queues.js';

/** How far the oldest jobs of one state are known to be other workers'. */
interface Progress {
  rank: number;
  /** The job just before `rank`. If another is there, some have been removed, and the search starts again. */
  lastId?: string;
  /** How many jobs to read next: few, until some turn out to be expired. */
  size: number;
}

/** Applies retention rules to the jobs that this worker knows. What plain workers finished is theirs to keep. */
export class Sweeper {
  private readonly progress = new Map<string, Progress>();

  /** Does one batch, and answers whether there may be more to do. */
  async sweep(
    queue: Queue,
    type: 'completed' | 'failed',
    rule: RetentionRule,
    names: readonly string[],
  ): Promise<boolean> {
    if (rule.ageMs === undefined && rule.count === undefined) return false;
    const key = `${queue.name}:${type}`;
    const total = await queue.getJobCountByTypes(type);
    let { rank, lastId, size } = this.progress.get(key) ?? { rank: 0, size: 1 };
    if (rank > 0 && (await queue.getRanges([type], rank - 1, rank - 1, true))[0] !== lastId) rank = 0;
    if (rank >= total) return false;

    const surplus = total - (rule.count ?? Infinity);
    const cutoff = Date.now() - (rule.ageMs ?? Infinity);
    size = Math.min(Math.max(size, surplus - rank + 1), MAX_BATCH);
    const jobs = await jobsAt(queue, type, rank, rank + size);
    // A job that has just been removed or replayed also ends the batch.
    const end = jobs.findIndex((job, at) => !job?.finishedOn || (rank + at >= surplus && job.finishedOn >= cutoff));
    const expired = jobs.slice(0, end < 0 ? undefined : end) as BullJob[];
    const own = expired.filter((job) => knows(names, job.name));
    const others = expired.filter((job) => !knows(names, job.name));

    if (own.length > 0 && rank + others.length === 0) {
      await queue.clean(Date.now() - own.at(-1)!.finishedOn! - 1, own.length, type);
    } else {
      await Promise.all(own.map((job) => queue.remove(job.id!, { removeChildren: false })));
    }
    const more = expired.length === size;
    this.progress.set(key, {
      rank: rank + others.length,
      lastId: others.at(-1)?.id ?? lastId,
      size: more ? size * 8 : 1,
    });
    return more;
  }
}
