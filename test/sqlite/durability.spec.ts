import { expect, it, jest } from '@jest/globals';
import Database from 'better-sqlite3';
import { useRig } from './rig.js';

const rig = useRig();

it('syncs every commit to the disk by default, so that an enqueue survives power loss', async () => {
  // The setting belongs to a connection, and the spy only finds the adapter's own.
  const prepare = jest.spyOn(Database.prototype, 'prepare');
  const adapter = await rig.open();
  await adapter.insert([{ id: 'a', name: 'Task', queue: 'default', priority: 500, delayMs: 0, payload: '1' }], {});
  const connection = prepare.mock.contexts.at(-1) as Database.Database;
  prepare.mockRestore();
  expect([connection.name, connection.pragma('synchronous', { simple: true })]).toEqual([rig.path, 2]);
});
