import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, it } from '@jest/globals';

it("importing the kit keeps nothing of a test's finished timers in memory", async () => {
  const script = `
    await import('./src/testing/index.ts');
    const ref = await new Promise((resolve) => {
      const captured = {};
      setTimeout(() => resolve(new WeakRef(captured)), 1);
    });
    await new Promise(setImmediate);
    gc();
    console.log(ref.deref() ? 'kept' : 'freed');`;
  const args = ['--import', 'tsx', '--expose-gc', '--input-type=module', '--eval', script];
  const env = { ...process.env, TSX_TSCONFIG_PATH: 'test/tsconfig.json' };
  expect((await promisify(execFile)(process.execPath, args, { env, timeout: 50_000 })).stdout).toBe('freed\n');
});
