import { expect, it } from '@jest/globals';
import { MAX_CLAIM_BYTES } from 'nestjs-retriable/adapter';
import { adapterFromUrl } from '../../src/adapter/from-url.js';
import { series } from '../../src/conformance/assertions.js';
import { Rig } from '../../src/conformance/rig.js';
import { labels } from '../../src/conformance/scripted-worker.js';
import { describeStores, FULL_STORES } from '../support/stores.js';

const payload = JSON.stringify('x'.repeat(MAX_CLAIM_BYTES / 5));
const ids = series(16);

describeStores(FULL_STORES, 'a claim of large jobs', (store) => {
  it.each([
    ['one gate', () => 'k'],
    ['a gate each', (index: number) => `k${index}`],
    ['a gate for the last only', (index: number) => (index === ids.length - 1 ? 'k' : undefined)],
  ])('is cut at MAX_CLAIM_BYTES and keeps its order, with %s', (_, keyOf) =>
    new Rig({ capabilities: [], createAdapter: () => adapterFromUrl(store.fresh().adapter) }).run(async (rig) => {
      await rig.insert(ids.map((id, index) => ({ id, payload, key: keyOf(index) })));
      const worker = await rig.worker({ limits: { Mail: { concurrency: ids.length } } });
      const first = await worker.exchange([], [{ queue: 'default', slots: 20, ahead: 0 }]);
      expect([first.jobs.length, first.nextDueMs]).toEqual([5, 0]);
      expect(labels([...first.jobs, ...(await worker.claim())])).toEqual(ids);
    }),
  );
});
