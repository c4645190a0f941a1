import { PayloadError, UnsupportedAdapterError } from '../../job/errors.js';
import { encode } from '../../job/codec.js';
import { ConfigurationError } from '../../policy/errors.js';
import type { JobBase } from '../contract/inserting.js';
import type { AdapterContext } from '../job-adapter.js';
import type { BeanstalkSettings } from './beanstalk.options.js';
import {
  brokerJobId,
  entryOf,
  parseBody,
  type Entry,
  type Format,
  type Move,
  type Place,
  type Setback,
} from './format.js';
import { seconds, tubeName, type Stats } from './protocol.js';

const NO_PAYLOAD = encode(undefined, 'payload', Infinity);
const PLAIN_OBJECT = /^\s*\{(?!"\$retriable":)/;

/**
 * EasyStalk's format: a tube for each job, and the bare payload as the body. Its workers take the server's count of
 * releases for the count of failures, so every failure here is one release, and nothing else is.
 */
export class EasyStalkFormat implements Format {
  readonly claimsAhead = false;
  readonly headroom = 0;
  private readonly places = new Map<string, Place>();

  constructor(
    private readonly settings: Pick<BeanstalkSettings, 'tube' | 'tubePrefix'>,
    definitions: AdapterContext['definitions'],
  ) {
    for (const { name, aliases, queue } of definitions) {
      for (const tube of new Set([name, ...aliases].map((each) => this.nameTube({ name: each, queue })))) {
        const rival = this.places.get(tube)?.name;
        if (rival !== undefined) {
          throw new ConfigurationError(`The jobs ${rival} and ${name} share the tube "${tube}". Give each its own.`);
        }
        this.places.set(tube, { name, queue });
      }
    }
  }

  tubeOf({ name, queue }: Pick<JobBase, 'name' | 'queue'>): string {
    const tube = this.nameTube({ name, queue });
    const home = [...this.places.values()].find((place) => place.name === name)?.queue ?? queue;
    if (home === queue) return tube;
    throw new UnsupportedAdapterError(
      `${name} cannot go to the queue "${queue}": with format: 'easystalk', a job has one tube, in its queue "${home}".`,
    );
  }

  tubesOf(queue: string): string[] {
    return [...this.places].filter(([, place]) => place.queue === queue).map(([tube]) => tube);
  }

  placeOf(tube: string): Place | undefined {
    return this.places.get(tube);
  }

  idOf(_job: JobBase, brokerId: string, server: string): string {
    return brokerJobId(brokerId, server);
  }

  surelyFits(): boolean {
    return false;
  }

  write({ name, payload }: Entry): string {
    if (payload === NO_PAYLOAD) return '{}';
    if (PLAIN_OBJECT.test(payload)) return payload;
    throw new PayloadError(
      `The payload of ${name} must be an object of plain JSON, as Ruby reads it with format: 'easystalk'. ` +
        'Turn each Date, BigInt, Map, Set and Buffer into text, and leave out keys that are undefined.',
    );
  }

  readAlone(): undefined {
    return undefined;
  }

  read(body: Buffer, stats: Stats, server: string): Entry {
    const entry = entryOf(body, stats, server, this.places.get(stats.tube)!);
    if (parseBody(body) === undefined || !PLAIN_OBJECT.test(entry.payload)) {
      return { ...entry, flaw: 'its body is not a JSON object' };
    }
    return { ...entry, attempts: Number(stats.releases) + Number(stats.state === 'buried') };
  }

  move(outcome: Setback, entry: Entry, brokerId: string): Move {
    const { priority, attempts } = entry;
    const bury = `bury ${brokerId} ${priority}`;
    const kick = `kick-job ${brokerId}`;
    if (outcome.type === 'dead') return { commands: [bury] };
    const delay = seconds(outcome.delayMs ?? 0);
    if (outcome.type === 'retry') {
      // The server does not log a release without a delay, and a restart would forget the attempt.
      const release = `release ${brokerId} ${priority} ${delay || 1}`;
      return { commands: delay > 0 ? [release] : [release, kick] };
    }
    if (delay === 0) return { commands: [bury, kick] };
    // Only a put can delay a job without a release. The new job is then given the releases that the old one had.
    return {
      successor: entry,
      delayMs: delay * 1_000,
      afterPut: (id) =>
        Array.from({ length: attempts }, () => [`reserve-job ${id}`, `release ${id} ${priority} ${delay}`]).flat(),
    };
  }

  private nameTube(job: Place): string {
    const { tube, tubePrefix } = this.settings;
    return tubeName(tube ? tube(job) : tubePrefix + job.name, `the job ${JSON.stringify(job.name)}`);
  }
}
