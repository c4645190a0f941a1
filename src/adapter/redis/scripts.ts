import { createHash } from 'node:crypto';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { sourceRoot } from '../../source-root.cjs';
import * as constants from '../contract/constants.js';

/** The version of the layout of keys and records. */
export const FORMAT = 1;

const PRELUDE = Object.entries({ ...constants, FORMAT }).flatMap(([name, value]) =>
  typeof value === 'number' ? `local ${name} = ${value}` : [],
);

const PENDING = ['shared/base', 'shared/job', 'shared/lane'];
const RUNNING = [...PENDING, 'shared/gate', 'shared/run'];
const FINISHED = [...RUNNING, 'shared/finished', 'shared/journal'];

/** The files that go before each script's own. Redis has no `require`, so they are joined. */
const INCLUDES = {
  open: ['shared/base'],
  configure: ['shared/base'],
  append: PENDING,
  insert: PENDING,
  exchange: [...FINISHED, 'shared/timers', 'settle', 'choose'],
  heartbeat: [...FINISHED, 'shared/timers'],
  update: FINISHED,
  'list-completed': FINISHED,
  get: RUNNING,
  ranges: [],
  'tally-pending': PENDING,
  'tally-finished': [],
};

export type ScriptName = keyof typeof INCLUDES;

const loaded: { [Name in ScriptName]?: { source: string; sha: string } } = {};

function read(file: string): string {
  return readFileSync(join(sourceRoot, 'adapter/redis/lua', `${file}.lua`), 'utf8').replace(/^\s*--.*\n/gm, '');
}

/** Redis runs a script's declarations again on each call, so those that `body` never reaches are left out. */
function link(declarations: readonly string[], body: string): string {
  return declarations.reduceRight((source, declaration) => {
    const names = /^local (?:function )?([\w, ]+)/.exec(declaration)?.[1].match(/\w+/g);
    const unused = names?.every((name) => !new RegExp(`\\b${name}\\b`).test(source));
    return unused ? source : `${declaration}\n${source}`;
  }, body);
}

export function script(name: ScriptName): { source: string; sha: string } {
  if (loaded[name]) return loaded[name];
  const included = INCLUDES[name].flatMap((file) => read(file).split(/\n(?=local |function )/));
  const source = link([...PRELUDE, ...included], read(name));
  return (loaded[name] = { source, sha: createHash('sha1').update(source).digest('hex') });
}
