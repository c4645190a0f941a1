#!/usr/bin/env node
import { createRequire } from 'node:module';
import { Command } from 'commander';
import { addChangeCommands } from './change.commands.js';
import { addEnqueueCommand } from './enqueue.command.js';
import { EXIT, reportFailure } from './exit.js';
import { addQueueCommands } from './queue.commands.js';
import { addReadCommands } from './read.commands.js';
import { addServiceCommands } from './service.commands.js';
import { tell } from './terminal.js';

const { version } = createRequire(import.meta.url)('nestjs-retriable/package.json') as { version: string };

const program = new Command('retriable')
  .description('Inspect, replay and run nestjs-retriable jobs.')
  .version(version)
  .exitOverride()
  // Commander quotes what it did not understand, which may be a URL with a password.
  .configureOutput({ outputError: (message) => tell(message.trimEnd()) })
  .addHelpText(
    'after',
    `
Examples:
  retriable failures sqlite:./jobs.sqlite --from 12h
  retriable replay env:DATABASE_URL --error ECONNREFUSED --rate 100/s --dry-run`,
  );

addReadCommands(program);
addChangeCommands(program);
addQueueCommands(program);
addEnqueueCommand(program);
addServiceCommands(program);

process.stdout.on('error', (error: NodeJS.ErrnoException) => {
  // A reader such as `head` closes the pipe when it has seen enough.
  process.exit(error.code === 'EPIPE' ? EXIT.ok : reportFailure(error));
});

program.parseAsync().catch((error: unknown) => {
  process.exitCode = reportFailure(error);
});
