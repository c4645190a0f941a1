import { Inject, Module, type OnApplicationBootstrap, type OnModuleDestroy } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { JobWorker } from './job.worker.js';

/** Starts the worker after every other module is ready, and drains it before any is destroyed. */
@Module({})
export class WorkerHostModule implements OnApplicationBootstrap, OnModuleDestroy {
  constructor(
    @Inject(JobWorker) private readonly worker: JobWorker,
    @Inject(ModulesContainer) modules: ModulesContainer,
  ) {
    // Nest starts modules from the greatest distance down, and destroys them from the least up.
    for (const module of modules.values()) if (module.metatype === WorkerHostModule) module.distance = -1;
  }

  async onApplicationBootstrap(): Promise<void> {
    if (this.worker.status().enabled) await this.worker.start();
  }

  onModuleDestroy(): Promise<void> {
    return this.worker.stop();
  }
}
