import { describe, expect, it } from '@jest/globals';
import { Job, JobLimit, MaxRetry, OnDead, Recurring } from 'nestjs-retriable';
import { boot } from '../support/app.js';

describe('a policy decorator on perform', () => {
  @Job()
  @MaxRetry(9)
  class Parent {
    @MaxRetry(1) perform() {}
  }

  it("beats its own class's, yields to a subclass's, and outlives an override of the method", async () => {
    @MaxRetry(5)
    class Tuned extends Parent {}
    class Rewritten extends Parent {
      override perform() {}
    }
    const { admin } = await boot([Parent, Tuned, Rewritten]);
    expect(admin.definitions().map(({ maxRetry }) => maxRetry)).toEqual([1, 5, 1]);
  });
});

describe('a decorator in a place where it would do nothing', () => {
  class Task {
    perform() {}
  }

  it.each([
    ['Job', Job()],
    ['JobLimit', JobLimit({ concurrency: 1 })],
    ['Recurring', Recurring('* * * * *')],
  ])('is refused: @%s on a method', (name, decorator) => {
    expect(() => Reflect.decorate([decorator as MethodDecorator], Task.prototype, 'perform')).toThrow(
      `@${name} goes on the class Task, not on its method perform.`,
    );
  });

  it('is refused: a hook on a class or on a static method', () => {
    for (const key of [undefined, 'page']) {
      expect(() => OnDead()(Task, key!, {})).toThrow('@OnDead goes on an instance method of Task.');
    }
  });
});
