import { decode, encode } from '../job/codec.js';
import type { JobContext } from '../job/context.js';
import { JobAbortedError } from '../job/errors.js';
import { errorsOf } from '../job/history.js';
import type { StoredError } from '../job/record.js';
import { parseSteps, stepEntry } from '../job/steps.js';
import { mainRetriesSpent } from '../policy/decide.js';
import { NonRetriableError } from '../policy/errors.js';
import { maxRetryOf } from '../policy/policy.js';
import { duration, text } from '../policy/validation.js';
import type { Run } from './run.js';

/** A run as its handler sees it. The methods are getters, so that they survive destructuring and cost nothing unused. */
export class RunContext implements JobContext {
  readonly id: string;
  readonly name: string;
  readonly queue: string;
  readonly attempt: number;
  readonly #run: Run;
  #steps?: { stored: Map<string, string>; used: Set<string> };

  constructor(run: Run) {
    this.id = run.job.id;
    this.name = run.definition.name;
    this.queue = run.job.queue;
    this.attempt = run.job.attempts + 1;
    this.#run = run;
  }

  get maxRetry(): number {
    return maxRetryOf(this.#run.policy);
  }

  get isLastAttempt(): boolean {
    return (
      this.#run.direct?.mayRetry === false || mainRetriesSpent(this.attempt, this.#run.history.spent) >= this.maxRetry
    );
  }

  get enqueuedAt(): Date {
    return new Date(this.#run.job.enqueuedAt);
  }

  get ageMs(): number {
    return Math.max(0, this.#run.services.store.now() - this.#run.job.firstDueAt);
  }

  get errors(): StoredError[] {
    return errorsOf(this.#run.history);
  }

  get signal(): AbortSignal {
    return this.#run.signal;
  }

  get closing(): boolean {
    return this.#run.owner.closing;
  }

  get snooze(): JobContext['snooze'] {
    return (wait) => {
      this.#run.services.store.require('delay', `job.snooze in ${this.name}`);
      this.#run.release = { delayMs: duration(wait, 'The duration of job.snooze') };
    };
  }

  get progress(): JobContext['progress'] {
    return (value) => {
      const { store, settings } = this.#run.services;
      store.require('steps', `job.progress in ${this.name}`);
      const progress = encode(value, 'progress', settings.maxPayloadBytes);
      return this.#run.checkpoint({ progress }).then(() => undefined);
    };
  }

  get step(): JobContext['step'] {
    return (name, fn) => this.#step(text(name, 'The name of a step'), fn);
  }

  async #step<T>(name: string, fn: () => T | Promise<T>): Promise<T> {
    const run = this.#run;
    run.services.store.require('steps', `job.step in ${this.name}`);
    if (run.interruption) throw run.interruption;
    const { stored, used } = (this.#steps ??= { stored: parseSteps(run.job.steps), used: new Set() });
    if (used.has(name)) {
      throw new NonRetriableError(
        `The step "${name}" is used twice in ${this.name}. Give each step a name of its own.`,
      );
    }
    used.add(name);
    try {
      // Decoded on the first run too, so that every run sees the same value.
      return decode(stored.get(name) ?? (await this.#storeStep(name, await fn()))) as T;
    } catch (error) {
      used.delete(name);
      throw error;
    }
  }

  async #storeStep(name: string, result: unknown): Promise<string> {
    const encoded = encode(result, `The result of the step "${name}"`, this.#run.services.settings.maxPayloadBytes);
    if (await this.#run.checkpoint({ steps: stepEntry(name, encoded) })) return encoded;
    this.#run.loseClaim();
    throw this.#run.interruption ?? new JobAbortedError('The run has ended');
  }
}
