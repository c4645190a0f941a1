import { ConfigurationError } from '../policy/errors.js';

/** Throws if a later release has written to a store. `store` names it, and `known` is this release's version. */
export function refuseNewer(store: string, version: number, known: number): void {
  if (version <= known) return;
  throw new ConfigurationError(
    `${store} has format version ${version}, which is newer than this release's ${known}. Upgrade nestjs-retriable.`,
  );
}
