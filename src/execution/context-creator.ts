import { ApplicationConfig, ExternalContextCreator, type ModulesContainer, type NestContainer } from '@nestjs/core';
import type { InterceptorsConsumer } from '@nestjs/core/interceptors/interceptors-consumer.js';
import { defaultIfEmpty, isObservable, lastValueFrom } from 'rxjs';

const OR_NOTHING = { defaultValue: Symbol('nothing') };

/** Nest pipes every parameter that it is told of. It is told of the payload, and the context is put beside that. */
function passContextUnpiped(creator: ExternalContextCreator): void {
  const createPipesFn = creator.createPipesFn.bind(creator);
  creator.createPipesFn = (pipes, params) => {
    const applyPipes = createPipesFn(pipes, params)!;
    return (args: unknown[], ...given: unknown[]) => {
      args[1] = given[1];
      return applyPipes(args, ...given);
    };
  };
}

function neverEmpty(result: unknown): unknown {
  return isObservable(result) ? result.pipe(defaultIfEmpty(undefined)) : result;
}

function refuseNothing(value: unknown): unknown {
  if (value !== OR_NOTHING.defaultValue) return value;
  throw new Error(
    'An interceptor of this job completed without a value, so it skipped perform or hid its outcome. ' +
      'Return next.handle(), or emit a value to let the job succeed.',
  );
}

/** An empty Observable from `perform` is a success. One from an interceptor may hide a failure, so it is one. */
function tellEmptyResultsApart(creator: ExternalContextCreator): void {
  const consumer = creator['interceptorsConsumer'] as InterceptorsConsumer;
  const intercept = consumer.intercept.bind(consumer);
  consumer.intercept = (interceptors, args, instance, callback, next, type) =>
    intercept(interceptors, args, instance, callback, () => next().then(neverEmpty), type);
  creator.transformToResult = (result) =>
    isObservable(result) ? lastValueFrom(result, OR_NOTHING).then(refuseNothing) : result;
}

/** A context creator with a configuration of its own, so that it knows none of the app's global enhancers. */
export function createContextCreator(modules: ModulesContainer): ExternalContextCreator {
  const container = { getModules: () => modules, applicationConfig: new ApplicationConfig() };
  const creator = ExternalContextCreator.fromContainer(container as NestContainer);
  passContextUnpiped(creator);
  tellEmptyResultsApart(creator);
  return creator;
}
