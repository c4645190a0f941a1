import { StoreUnavailableError } from '../../job/errors.js';
import { ConfigurationError } from '../../policy/errors.js';
import { redact } from '../../policy/redact.js';
import type { AdapterContext } from '../job-adapter.js';
import type { Dialled } from './dialer.js';

/** Reads INFO and not CONFIG, which hosted servers often turn off. */
export function checkServer(info: Dialled['info'], location: string, { create, logger }: AdapterContext): void {
  const [major, minor] = (info.redis_version ?? '').split('.').map(Number);
  if (major < 6 || (major === 6 && minor < 2)) {
    throw new ConfigurationError(`${location} runs Redis ${info.redis_version}. Upgrade it to 6.2 or later.`);
  }
  // No key of ours expires, so the volatile-* policies cannot touch them.
  if (info.maxmemory_policy?.startsWith('allkeys')) {
    throw new ConfigurationError(
      `${location} has the eviction policy ${info.maxmemory_policy}, so it could drop jobs when its memory is full. ` +
        'Set maxmemory-policy to noeviction, or keep jobs on a server that is not a cache.',
    );
  }
  if (create && info.aof_enabled === '0') {
    logger.warn(
      `${location} has no append-only log, so a crash of the server loses every job since its last snapshot. ` +
        'Set appendonly to yes.',
    );
  }
}

/** A new error with no `cause`: those of ioredis carry the command, with its payloads or its password. */
export function explain(error: unknown, location: string, patterns = '~retriable:* &retriable:*'): Error {
  const { message, code } = error as NodeJS.ErrnoException;
  const reason = redact((message || code || 'unknown error').replace(/(, with args beginning with| script: ).*/s, ''));
  if (/\b(WRONGPASS|NOAUTH)\b/.test(reason)) {
    return new ConfigurationError(`${location} refused the login. Check the user name and the password. (${reason})`);
  }
  if (/\bNOPERM\b|user executing the script|ACL failure/.test(reason)) {
    return new ConfigurationError(
      `The user's ACL on ${location} is too narrow. It needs: ${patterns} +@all -@dangerous +info. (${reason})`,
    );
  }
  if (/DB index|SELECT is not allowed/.test(reason)) {
    return new ConfigurationError(`${location} has no such database. Leave the number out of the URL. (${reason})`);
  }
  if (/\bOOM\b/.test(reason)) {
    return new StoreUnavailableError(`${location} is out of memory. Let the workers drain it, or raise its maxmemory.`);
  }
  if (/user_script:\d/.test(reason) || reason.includes('WRONGTYPE'))
    return new Error(`A script failed on ${location}: ${reason}`);
  return new StoreUnavailableError(`${location} is unavailable: ${reason}`);
}

/** Newer servers refuse to subscribe while they are full. Workers must drain them all the same. */
export function unlessFull(error: unknown): void {
  if (!(error as Error).message.startsWith('OOM')) throw error;
}
