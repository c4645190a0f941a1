import { readFileSync } from 'node:fs';
import { availableParallelism } from 'node:os';

const { name, exports } = JSON.parse(readFileSync(new URL('package.json', import.meta.url), 'utf8'));

// Tests import the package by its public names and get the source, so they need no build.
const entryPoints = Object.entries(exports)
  .filter(([, target]) => target.import)
  .map(([subpath, target]) => [
    `^${name}${subpath.slice(1)}$`,
    target.import.replace('./dist/esm', '<rootDir>/src').replace(/\.js$/, '.ts'),
  ]);

const swc = (type) => [
  '@swc/jest',
  {
    jsc: {
      target: 'es2023',
      parser: { syntax: 'typescript', decorators: true },
      transform: { legacyDecorator: true, decoratorMetadata: true },
    },
    module: { type },
  },
];

const common = {
  roots: ['src', 'test', 'sample-app'],
  extensionsToTreatAsEsm: ['.ts'],
  moduleFileExtensions: ['js', 'mjs', 'cjs', 'ts', 'cts', 'json', 'node'],
  transform: { '\\.cts$': swc('commonjs'), '\\.ts$': swc('es6') },
  moduleNameMapper: {
    ...Object.fromEntries(entryPoints),
    '^(\\.{1,2}/.*)\\.js$': '$1',
    '^(\\.{1,2}/.*source-root)\\.cjs$': '$1.cts',
  },
};

export default {
  projects: [
    { ...common, testRegex: '(?<!/test/faults/[^/]*)\\.spec\\.ts$' },
    { ...common, testRegex: '/test/faults/[^/]*\\.spec\\.ts$', runner: '<rootDir>/test/support/serial-runner.js' },
  ],
  testTimeout: 60_000,
  // The long suites mostly wait for servers, so even two cores can run two.
  maxWorkers: Math.max(2, availableParallelism() - 1),
  // Jest keeps the ES modules of every file that it has run.
  workerIdleMemoryLimit: '1GB',
};
