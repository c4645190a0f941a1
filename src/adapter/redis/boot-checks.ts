import { ConfigurationError } from '../../policy/errors.js';
import type { AdapterContext } from '../job-adapter.js';
import { refuseNewer } from '../refuse-newer.js';
import type { Keyspace } from './keyspace.js';
import { FORMAT } from './scripts.js';

export async function checkFormat(keyspace: Keyspace, location: string, context: AdapterContext): Promise<void> {
  const format = await keyspace.run<string | null>('open', [context.create ? 'create' : 'visit']);
  if (format === null) {
    throw new ConfigurationError(
      `${location} holds no jobs under the namespace "${context.namespace}". Check the URL and the namespace.`,
    );
  }
  refuseNewer(`The namespace "${context.namespace}" on ${location}`, Number(format), FORMAT);
}
