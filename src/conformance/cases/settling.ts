import { between, has, HOUR, same } from '../assertions.js';
import { check, type Check } from '../check.js';
import { checkpoint, completed, died, FAILURE, GROUP, released, retried } from '../outcomes.js';
import { labels } from '../scripted-worker.js';

/** The recording half of `exchange`. */
export const settleChecks: Check[] = [
  check('a job that completed or died is not handed out again', [], async (rig) => {
    await rig.insert(['a', 'b', 'c']);
    const worker = await rig.worker();
    const [a, b, c] = await worker.gets(['a', 'b', 'c']);
    await worker.settle(completed(a), completed(b, { keep: false }), died(c));
    same((await worker.beat()).held, []);
    await worker.beat({ leaving: true });
    await (await rig.worker()).gets([]);
  }),

  check('a success adds an attempt, and keeps the result and the history', ['lookup', 'retry'], async (rig) => {
    await rig.finish(['a'], (job) => retried(job, { attempts: 4 }));
    const worker = await rig.worker();
    const [claimed] = await worker.take(1);
    await worker.settle(completed(claimed, { result: '{"ok":true}' }));
    const job = await rig.job('a');
    has(job, { state: 'completed', attempts: 5, result: '{"ok":true}', history: FAILURE.history });
    has(job, { worker: undefined, group: undefined });
    between(job?.finishedAt, claimed.at, await rig.now());
  }),

  check('a success without keep deletes the job', ['lookup'], async (rig) => {
    await rig.finish(['a'], (job) => completed(job, { keep: false, result: '1' }));
    same(await rig.job('a'), undefined);
  }),

  check('a retry comes back after its delay, with its count and priority', ['retry', 'priority'], async (rig) => {
    await rig.insert([{ id: 'soon', priority: 7 }, 'later']);
    const worker = await rig.worker();
    const [soon, later] = await worker.gets(['soon', 'later']);
    await worker.settle(retried(soon, { delayMs: 250 }), retried(later, { delayMs: HOUR }));
    const [again] = await worker.gets(['soon']);
    has(again, { name: 'Mail', payload: soon.payload, priority: 7, attempts: 1, losses: 0 });
    between(again.at, soon.at + 250, Infinity);
  }),

  check('each retry replaces the history, and keeps the rest of the job', ['retry', 'history'], async (rig) => {
    await rig.insert([{ id: 'a', meta: '{"maxRetry":3}' }]);
    const worker = await rig.worker();
    let [job] = await worker.take(1);
    const { id, enqueuedAt, firstDueAt } = job;
    for (const attempts of [1, 2, 7]) {
      const history = `{"errors":[${attempts}]}`;
      await worker.settle(retried(job, { attempts, history }));
      [job] = await worker.take(1);
      has(job, { attempts, history, meta: '{"maxRetry":3}', enqueuedAt, firstDueAt });
      if (rig.can('lookup')) has(job, { id });
    }
  }),

  check('a job that waits for its retry is pending, and shows its error', ['retry', 'lookup'], async (rig) => {
    const start = await rig.now();
    await rig.finish(['a'], (job) => retried(job, { delayMs: HOUR }));
    const job = await rig.job('a');
    has(job, { state: 'pending', attempts: 1, ...FAILURE, worker: undefined, group: undefined, finishedAt: undefined });
    between(job?.runAt, start + HOUR, (await rig.now()) + HOUR + 1_000);
  }),

  check('a dead job keeps its count, error and group', ['lookup'], async (rig) => {
    const start = await rig.now();
    await rig.finish(['a'], (job) => died(job, { attempts: 26 }));
    const job = await rig.job('a');
    has(job, { state: 'dead', attempts: 26, ...FAILURE, group: GROUP, worker: undefined, payload: '{"label":"a"}' });
    between(job?.finishedAt, start, await rig.now());
  }),

  check('a release spends nothing, and may be delayed', ['delay'], async (rig) => {
    await rig.insert(['now', 'soon', 'later']);
    const worker = await rig.worker();
    const [now, soon, later] = await worker.gets(['now', 'soon', 'later']);
    await worker.settle(released(now), released(soon, { delayMs: 250 }), released(later, { delayMs: HOUR }));
    const jobs = await worker.gets(['now', 'soon']);
    for (const job of jobs) has(job, { attempts: 0, losses: 0, history: undefined });
    between(jobs[1].at, soon.at + 250, Infinity);
  }),

  check('a release puts the job in its old place, and a retry behind the rest', ['recovery'], async (rig) => {
    await rig.insert(['a', 'b', 'c', 'd']);
    const worker = await rig.worker();
    const [a, b, c] = await worker.take(3);
    await rig.tick();
    await worker.settle(released(c), retried(a), released(b));
    same(labels(await worker.take(4)), ['b', 'c', 'd', 'a']);
  }),

  check('outcomes are recorded before the same exchange claims', ['recovery'], async (rig) => {
    await rig.insert(['a']);
    const worker = await rig.worker();
    const [job] = await worker.take(1);
    const { jobs } = await worker.exchange([retried(job)], [{ queue: 'default', slots: 1, ahead: 0 }]);
    has(jobs[0], { id: 'a', attempts: 1 });
    await worker.settle(completed(jobs[0]));
  }),

  check(
    'checkpoints append steps and replace progress, and steps outlive a retry',
    ['steps', 'lookup'],
    async (rig) => {
      await rig.insert(['a']);
      const worker = await rig.worker();
      const [job] = await worker.take(1);
      for (const fields of [{ steps: '["a",1],', progress: '1' }, { progress: '2' }, { steps: '["b",2],' }]) {
        await worker.settle(checkpoint(job, fields));
      }
      await worker.settle(checkpoint(job, { begun: true }));
      has(await rig.job('a'), { state: 'running', steps: '["a",1],["b",2],', progress: '2', attempts: 0 });
      await worker.settle(retried(job));
      has((await worker.take(1))[0], { steps: '["a",1],["b",2],' });
    },
  ),

  check('an outcome under another claim or worker is rejected, by its index', ['retry'], async (rig) => {
    await rig.insert(['a', 'b']);
    const [worker, stranger] = [await rig.worker(), await rig.worker()];
    const [a, b] = await worker.gets(['a', 'b']);
    const wrong = { id: a.id, claim: a.claim + 1_000 };
    for (const outcome of [completed, retried, died, released]) {
      same((await worker.exchange([outcome(wrong)])).rejected, [0]);
      same((await stranger.exchange([outcome(a)])).rejected, [0]);
    }
    const outcomes = [completed({ id: 'missing', claim: a.claim }), completed(b), died(wrong)];
    same(
      (await worker.exchange(outcomes)).rejected.toSorted((x, y) => x - y),
      [0, 2],
    );
    await worker.gets([]);
    await worker.settle(completed(a));
  }),

  check('an outcome that is sent again counts once, and spares the next run', ['retry'], async (rig) => {
    await rig.insert(['a']);
    const worker = await rig.worker();
    const [first] = await worker.take(1);
    await worker.settle(retried(first));
    same((await worker.exchange([retried(first)])).rejected, [0]);
    const [second] = await worker.gets(['a']);
    same((await worker.exchange([died(first), completed(second)])).rejected, [0]);
    same((await worker.exchange([completed(second)])).rejected, [0]);
    if (rig.can('lookup')) has(await rig.job('a'), { state: 'completed', attempts: 2 });
  }),

  check('an empty checkpoint changes nothing, and tells whether the claim holds', ['steps', 'lookup'], async (rig) => {
    await rig.insert(['a']);
    const worker = await rig.worker();
    const [job] = await worker.take(1);
    await worker.settle(checkpoint(job, { steps: '1,', progress: '1' }));
    await worker.settle(checkpoint(job, {}));
    has(await rig.job('a'), { state: 'running', steps: '1,', progress: '1' });
    await worker.settle(released(job));
    same((await worker.exchange([checkpoint(job, {})])).rejected, [0]);
  }),

  check('a checkpoint is fenced too', ['steps', 'lookup'], async (rig) => {
    await rig.insert(['a']);
    const worker = await rig.worker();
    const [first] = await worker.take(1);
    await worker.settle(released(first));
    await worker.take(1);
    same((await worker.exchange([checkpoint(first, { steps: '1,', progress: '1' })])).rejected, [0]);
    has(await rig.job('a'), { steps: undefined, progress: undefined });
  }),
];
