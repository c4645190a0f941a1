import {
  ConfigurableModuleBuilder,
  Inject,
  Module,
  type ConfigurableModuleAsyncOptions,
  type DynamicModule,
  type OnApplicationShutdown,
  type OnModuleInit,
  type Provider,
} from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { JobAdapter } from './adapter/job-adapter.js';
import { JobStore, VISITOR } from './adapter/job.store.js';
import { JobAdmin } from './admin/index.js';
import { JobClient } from './client/job.client.js';
import { JobRegistry } from './execution/job.registry.js';
import { JobRunner } from './execution/job.runner.js';
import { logger } from './execution/log.js';
import { needsOf } from './execution/needs.js';
import type { RetriableOptions } from './execution/options.js';
import { RetryInterceptor } from './execution/retry.interceptor.js';
import { Settings } from './execution/settings.js';
import { onFailedBoot } from './on-failed-boot.js';
import { ConfigurationError } from './policy/errors.js';
import { resolveAdapter } from './resolve-adapter.js';
import { JobWorker } from './worker/job.worker.js';
import { RecurringScheduler } from './worker/recurring.scheduler.js';
import { WorkerHostModule } from './worker/worker-host.module.js';

/** Options of `RetriableModule.forRootAsync`. A class gives its options from `createRetriableOptions()`. */
export type RetriableAsyncOptions = ConfigurableModuleAsyncOptions<RetriableOptions, 'createRetriableOptions'>;

const { ConfigurableModuleClass, MODULE_OPTIONS_TOKEN } = new ConfigurableModuleBuilder<RetriableOptions>({
  moduleName: 'Retriable',
})
  .setClassMethodName('forRoot')
  .setFactoryMethodName('createRetriableOptions')
  .build();

const providers: Provider[] = [
  {
    provide: Settings,
    inject: [MODULE_OPTIONS_TOKEN],
    useFactory: (options: RetriableOptions) => new Settings(options),
  },
  // After Settings, so that a misspelt "adapter" is named as that.
  { provide: JobAdapter, inject: [MODULE_OPTIONS_TOKEN, Settings], useFactory: resolveAdapter },
  {
    provide: JobStore,
    inject: [JobAdapter, Settings, JobRegistry, { token: VISITOR, optional: true }],
    useFactory: (adapter: JobAdapter, { namespace }: Settings, registry: JobRegistry, visitor?: boolean) =>
      new JobStore(adapter, () => ({
        namespace,
        definitions: registry.all.map(({ name, aliases, queue }) => ({ name, aliases, queue })),
        create: !visitor,
        logger,
      })),
  },
  JobRegistry,
  RetryInterceptor,
  JobRunner,
  RecurringScheduler,
  JobWorker,
  JobClient,
  JobAdmin,
];

/** Import it once, with `forRoot` or `forRootAsync`. It is global, and jobs are ordinary providers of any module. */
@Module({
  imports: [WorkerHostModule],
  providers,
  exports: [JobAdapter, JobClient, JobAdmin, JobWorker, JobStore, Settings],
})
export class RetriableModule extends ConfigurableModuleClass implements OnModuleInit, OnApplicationShutdown {
  /** Sets the module up with options that are known when it is imported. */
  static override forRoot(options: RetriableOptions = {}): DynamicModule {
    return { ...super.forRoot(options), global: true };
  }

  /** Sets the module up with options from other providers, such as `ConfigService`. */
  static override forRootAsync(options: RetriableAsyncOptions): DynamicModule {
    return { ...super.forRootAsync(options), global: true };
  }

  /** @internal */
  constructor(
    @Inject(JobRunner) private readonly runner: JobRunner,
    @Inject(RecurringScheduler) private readonly recurring: RecurringScheduler,
    @Inject(JobClient) private readonly client: JobClient,
    @Inject(JobWorker) private readonly worker: JobWorker,
    @Inject(ModulesContainer) private readonly modules: ModulesContainer,
  ) {
    super();
    onFailedBoot(modules, () => this.onApplicationShutdown());
  }

  /** @internal */
  async onModuleInit(): Promise<void> {
    const { registry, settings, store } = this.runner;
    if ([...this.modules.values()].filter((module) => module.metatype === RetriableModule).length > 1) {
      throw new ConfigurationError(
        'RetriableModule is imported more than once. It is global: import it in the root module.',
      );
    }
    registry.checkInstances();
    for (const capability of settings.needs) store.require(capability, 'RetriableModule');
    for (const job of registry.all) {
      for (const capability of needsOf(job)) store.require(capability, `The job ${job.name}`);
    }
    await this.recurring.load();
    store.adapter.attach?.(this.runner, this.recurring);
    const adapter = await store.open();
    logger.log(`Jobs are stored in ${adapter.location}`);
  }

  /** @internal */
  async onApplicationShutdown(): Promise<void> {
    // It has drained already, unless the app started it again since.
    await this.worker.stop();
    await this.client.close();
    await this.runner.store.close();
    this.runner.events.complete();
  }
}
