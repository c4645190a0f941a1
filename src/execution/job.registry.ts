import { types } from 'node:util';
import { Inject, Injectable } from '@nestjs/common';
import { EXCEPTION_FILTERS_METADATA } from '@nestjs/common/constants.js';
import { ModulesContainer } from '@nestjs/core';
import type { InstanceWrapper } from '@nestjs/core/injector/instance-wrapper.js';
import { isJobClass, readJob, type AnyClass, type JobSpec } from '../decorators/read-job.js';
import { ConfigurationError } from '../policy/errors.js';
import { maxRetryOf } from '../policy/policy.js';
import { createContextCreator } from './context-creator.js';
import { HandlerSource } from './handler.js';
import { Settings } from './settings.js';

/** A job that this process can run. */
export interface JobDefinition extends JobSpec {
  handlers: HandlerSource;
}

/** A job class, as `JobAdmin.definitions` lists it. */
export interface JobDescription {
  name: string;
  aliases: readonly string[];
  queue: string;
  priority: number;
  /** `Infinity` for no limit. */
  timeoutMs: number;
  /** `Infinity` where `@MaxRetry` has a function. */
  maxRetry: number;
  limit?: NonNullable<JobSpec['limit']>['gate'];
  schedules: readonly { cron: string; timeZone: string }[];
}

/** After `overrideProvider`, only the token still has the decorators. */
function jobClassOf(wrapper: InstanceWrapper): AnyClass | undefined {
  if (wrapper.isAlias) return undefined;
  return [wrapper.token, wrapper.metatype].find(isJobClass);
}

/** Finds the jobs among the app's providers. */
@Injectable()
export class JobRegistry {
  private index?: Map<string | AnyClass, JobDefinition>;
  private readonly wrappers = new Map<JobDefinition, InstanceWrapper>();

  constructor(
    @Inject(ModulesContainer) private readonly modules: ModulesContainer,
    @Inject(Settings) private readonly settings: Settings,
  ) {}

  get all(): JobDefinition[] {
    return [...new Set(this.discover().values())];
  }

  /** By class, name or alias. */
  find(job: string | AnyClass): JobDefinition | undefined {
    return this.discover().get(job);
  }

  /** Like `find`, for a job that has to be here. */
  get(job: string | AnyClass): JobDefinition {
    const definition = this.find(job);
    if (definition) return definition;
    if (typeof job !== 'function')
      throw new ConfigurationError(`No job named "${String(job)}" is a provider of this app.`);
    const { name } = job;
    throw new ConfigurationError(
      isJobClass(job)
        ? `${name} is not a provider. Add it to the providers of a module that this app imports.`
        : `${name} is not a job. Decorate it with @Job(), and add it to the providers of a module.`,
    );
  }

  describe(): JobDescription[] {
    return this.all.map(({ name, aliases, queue, priority, timeoutMs, policy, limit, schedules }) => ({
      name,
      aliases,
      queue,
      priority,
      timeoutMs,
      maxRetry: maxRetryOf(policy),
      limit: limit?.gate,
      schedules: schedules.map(({ cron, timeZone }) => ({ cron, timeZone })),
    }));
  }

  /** Checks what can be known only once the providers are made: `perform` may be a field. */
  checkInstances(): void {
    for (const { type, handlers } of this.all) {
      const holder = handlers.isPerRun ? type.prototype : this.wrappers.get(this.get(type))!.instance;
      const { perform } = Object(holder) as { perform?: unknown };
      if (typeof perform !== 'function') {
        throw new ConfigurationError(`The job ${type.name} has no perform method. Add perform(payload, job) to it.`);
      }
      if (types.isGeneratorFunction(perform)) {
        throw new ConfigurationError(
          `The perform of ${type.name} is a generator, which nothing would run. Remove the *.`,
        );
      }
      if ([type, perform].some((target) => Reflect.hasMetadata(EXCEPTION_FILTERS_METADATA, target))) {
        throw new ConfigurationError(
          `The job ${type.name} has @UseFilters, which could hide its failures. Use @AfterException or @DiscardOn.`,
        );
      }
    }
  }

  private discover(): Map<string | AnyClass, JobDefinition> {
    if (this.index) return this.index;
    const index = new Map<string | AnyClass, JobDefinition>();
    const creator = createContextCreator(this.modules);
    for (const wrapper of [...this.modules.values()].flatMap((module) => [...module.providers.values()])) {
      const type = jobClassOf(wrapper);
      if (!type || index.has(type)) continue;
      const definition = { ...readJob(type, this.settings.defaults), handlers: new HandlerSource(wrapper, creator) };
      for (const name of new Set([definition.name, ...definition.aliases])) {
        const rival = index.get(name);
        if (rival) {
          throw new ConfigurationError(
            `Two jobs are named "${name}": ${rival.type.name} and ${type.name}. Rename one with @Job({ name }).`,
          );
        }
        index.set(name, definition);
      }
      index.set(type, definition);
      this.wrappers.set(definition, wrapper);
    }
    return (this.index = index);
  }
}
