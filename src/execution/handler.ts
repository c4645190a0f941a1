import { GUARDS_METADATA, INTERCEPTORS_METADATA, PIPES_METADATA } from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import { ContextIdFactory, ModuleRef, type ContextId, type ExternalContextCreator } from '@nestjs/core';
import type { InstanceWrapper } from '@nestjs/core/injector/instance-wrapper.js';
import type { JobContext } from '../job/context.js';

type Perform = (payload: unknown, job: JobContext) => unknown;

/** The instance that one run uses, and `perform` behind its guards, interceptors and pipes. */
export interface Handler {
  instance: object;
  perform: Perform;
}

const PARAMS = 'nestjs-retriable:params';
const PAYLOAD_PARAM = { [`${RouteParamtypes.BODY}:0`]: { index: 0, pipes: [] } };
const ENHANCERS = [GUARDS_METADATA, INTERCEPTORS_METADATA, PIPES_METADATA];

/** Gives each run of one job class its handler. */
export class HandlerSource {
  private shared?: Handler;

  constructor(
    private readonly wrapper: InstanceWrapper,
    private readonly creator: ExternalContextCreator,
  ) {}

  get isPerRun(): boolean {
    return !this.wrapper.isDependencyTreeStatic() || this.wrapper.isTransient;
  }

  /** The singleton's handler. A job with an instance for each run has none: see `resolve`. */
  get singleton(): Handler | undefined {
    return (this.shared ??= this.isPerRun ? undefined : this.wrap(this.wrapper.instance as object));
  }

  /** Makes an instance for one run, whose `REQUEST` is the job's context. */
  async resolve(job: JobContext): Promise<Handler> {
    const moduleRef = this.wrapper.host!.getProviderByKey<ModuleRef>(ModuleRef as never).instance;
    const contextId = ContextIdFactory.create();
    moduleRef.registerRequestByContextId(job, contextId);
    const instance = await moduleRef.resolve<object>(this.wrapper.token, contextId, { strict: true });
    return this.wrap(instance, contextId);
  }

  private wrap(instance: object, contextId?: ContextId): Handler {
    const job = instance as { perform: Perform };
    const holders = [instance.constructor ?? Object, job.perform];
    // Nest's chain costs up to 35 µs a call, so a job with no enhancer is called directly.
    if (!ENHANCERS.some((key) => holders.some((holder) => Reflect.hasMetadata(key, holder)))) {
      return { instance, perform: (payload, context) => job.perform(payload, context) };
    }
    Reflect.defineMetadata(PARAMS, PAYLOAD_PARAM, instance.constructor, 'perform');
    const perform = this.creator.create(
      instance as never,
      job.perform as (...args: unknown[]) => unknown,
      'perform',
      PARAMS,
      { exchangeKeyForValue: (_type, _data, [payload]: unknown[]) => payload },
      contextId,
      this.wrapper.id,
      { guards: true, interceptors: true, filters: false },
      'job',
    );
    return { instance, perform };
  }
}
