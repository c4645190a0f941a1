import { execFileSync } from 'node:child_process';
import { expect, it } from '@jest/globals';
import { callTimeoutMs, MAX_CLAIM_BYTES } from 'nestjs-retriable/adapter';
import { labels, ScriptedWorker } from '../../src/conformance/scripted-worker.js';
import { describeWith } from '../support/stores.js';
import { job, jobs, open, server } from './rig.js';

const payload = JSON.stringify('x'.repeat(MAX_CLAIM_BYTES / 5));
const want = (slots: number) => [{ queue: 'default', slots, ahead: 0 }];

/** The scripts are loaded, so each call is one command, and they run in the order of the calls. */
async function prepare() {
  const { url, port } = await server();
  const adapter = await open(url);
  const worker = new ScriptedWorker(adapter, { names: ['Job'] });
  await worker.beat();
  await worker.exchange([]);
  await adapter.update([]);
  return { adapter, worker, port };
}

describeWith(['redis-server'], 'long payloads on Redis', () => {
  it('drops a job that is deleted before its payload is read, and says that more may be ready', async () => {
    const { adapter, worker } = await prepare();
    const [deleted, kept, next] = jobs(3, { payload });
    await adapter.insert([deleted, kept, next], {});
    const [reply] = await Promise.all([
      worker.exchange([], want(2)),
      adapter.update([{ id: deleted.id, type: 'cancel', keep: false }]),
    ]);
    expect([labels(reply.jobs), reply.nextDueMs]).toEqual([[kept.id], 0]);
  });

  it('reads them though the event loop was blocked for all the time of the claim', async () => {
    const { adapter, worker, port } = await prepare();
    await adapter.insert([job({ payload })], {});
    const reply = worker.exchange([], want(1));
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, callTimeoutMs() + 100);
    execFileSync('redis-cli', ['-p', `${port}`, 'CLIENT', 'PAUSE', '300']);
    expect((await reply).jobs.map((claimed) => claimed.payload === payload)).toEqual([true]);
  });
});
