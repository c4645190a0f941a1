import type { Queue } from 'bullmq';
import { newId } from '../../job/id.js';
import type { Change } from '../contract/managing.js';
import { parseJson } from '../parse-json.js';
import { isNewer, replayMark, toBullJob, toStartedJob } from './bull-job.js';
import type { Queues } from './queues.js';
import { locate } from './reading.js';
import { applied } from './refusal.js';

/** Brings one finished job back, and returns the queue that it is now in, if it did. */
export async function replay(
  queues: Queues,
  all: readonly Queue[],
  { id, from, delayMs, queue: target, payload }: Extract<Change, { type: 'replay' }>,
): Promise<string | undefined> {
  const { job, queue } = (await locate(all, id)) ?? {};
  const type = from === 'dead' ? 'failed' : from;
  if (!job || !queue || isNewer(job) || (await job.getState()) !== type) return undefined;

  if (target === undefined || target === queue.name) {
    const retry = async (): Promise<void> => {
      if (payload !== undefined) await job.updateData(JSON.parse(payload));
      await job.updateProgress(replayMark(job, newId(), Date.now() + delayMs));
      await job.retry(type as 'failed' | 'completed', { resetAttemptsMade: true, resetAttemptsStarted: true });
    };
    return (await applied(retry())) ? queue.name : undefined;
  }

  // A job cannot change queues, so a copy is added and then the job removed. A copy would have no part in a flow.
  const copy = { ...toStartedJob(job), batch: job.opts.retriable?.batch, delayMs, payload: payload ?? job.texts.data };
  if (job.parentKey || parseJson(copy.payload) === undefined) return undefined;
  const home = await queues.queue(target);
  const { name, data, opts } = toBullJob(home, copy);
  await home.add(name, data, opts);
  await queue.remove(job.id!, { removeChildren: false });
  return target;
}
