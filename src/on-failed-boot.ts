import { NestApplicationContext, type ModulesContainer, type NestContainer } from '@nestjs/core';

type Phase = (this: { container: NestContainer }, ...args: unknown[]) => Promise<void>;

const cleanups = new WeakMap<ModulesContainer, () => Promise<void>>();
let watching = false;

async function cleanUp(container: NestContainer): Promise<void> {
  await cleanups.get(container.getModules())?.();
}

function watchPhases(): void {
  const prototype = NestApplicationContext.prototype as unknown as Record<string, Phase>;
  for (const name of ['callInitHook', 'callBootstrapHook']) {
    const phase = prototype[name];
    prototype[name] = async function (...args) {
      try {
        return await phase.apply(this, args);
      } catch (error) {
        // The error that failed the boot is the one to report.
        await cleanUp(this.container).catch(() => undefined);
        throw error;
      }
    };
  }
}

/**
 * Calls `cleanup` if any module of this app throws in `onModuleInit` or `onApplicationBootstrap`. Nest has no hook for
 * that, calls no shutdown hook then, and from `createApplicationContext` returns no app to close. So its two boot
 * phases are wrapped, which changes nothing for other apps. Call it while providers are being made.
 */
export function onFailedBoot(modules: ModulesContainer, cleanup: () => Promise<void>): void {
  if (!watching) watchPhases();
  watching = true;
  cleanups.set(modules, cleanup);
}
