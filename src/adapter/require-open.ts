import { StoreUnavailableError } from '../job/errors.js';

/** Gives back what an adapter holds between `open` and `close`, or throws if it holds nothing. */
export function requireOpen<Opened>(opened: Opened | undefined, location: string): Opened {
  if (!opened) throw new StoreUnavailableError(`The adapter for ${location} is not open.`);
  return opened;
}
