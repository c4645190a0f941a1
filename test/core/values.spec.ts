import { describe, expect, it, jest } from '@jest/globals';
import fc from 'fast-check';
import { decode, encode } from '../../src/job/codec.js';
import { summarize } from '../../src/job/error-summary.js';
import { failureGroup } from '../../src/job/failure-group.js';
import { newId } from '../../src/job/id.js';
import { toKey } from '../../src/job/labels.js';
import { redact } from '../../src/policy/redact.js';

const store = (value: unknown, max = 1 << 20) => encode(value, 'payload', max);

describe('the payload codec', () => {
  it('keeps plain JSON as it is', () => {
    fc.assert(
      fc.property(fc.json(), (json) => {
        const text = JSON.stringify(JSON.parse(json));
        expect(store(JSON.parse(text))).toBe(text);
      }),
      { seed: 1 },
    );
  });

  it('gives back any mix of supported values', () => {
    const key = fc.oneof(
      fc.string({ maxLength: 4 }),
      fc.constantFrom(
        'a.b',
        'a\\.b',
        'a\\',
        '',
        '$retriable',
        'json',
        'length',
        'constructor',
        'prototype',
        '__proto__',
      ),
    );
    const { value } = fc.letrec((tie) => ({
      value: fc.oneof(
        { maxDepth: 4 },
        fc.oneof(
          fc.double(),
          fc.string({ unit: 'binary' }),
          fc.bigInt(),
          fc.date({ noInvalidDate: true }),
          fc.constantFrom(undefined, null, true),
        ),
        fc.uint8Array().map((bytes) => Buffer.from(bytes)),
        fc.array(tie('value'), { maxLength: 3 }),
        fc.array(tie('value'), { maxLength: 3 }).map((items) => new Set(items)),
        fc.array(fc.tuple(tie('value'), tie('value')), { maxLength: 3 }).map((pairs) => new Map(pairs)),
        fc.array(fc.tuple(key, tie('value')), { maxLength: 3 }).map(Object.fromEntries),
      ),
    }));
    fc.assert(
      fc.property(value, (given) => expect(decode(store(given))).toEqual(given)),
      { seed: 2, numRuns: 2000 },
    );
  });

  it('stores a DTO as its fields', () => {
    class Dto {
      a = 1;
      get b() {
        return 2;
      }
    }
    expect(store({ dto: new Dto() })).toBe('{"dto":{"a":1}}');
  });

  const cycle: any = { list: [] };
  cycle.list.push(cycle);
  class Money {
    cents = 5;
    toJSON() {
      return '0.05';
    }
  }
  it.each<[string, unknown]>([
    ['payload.list[0] is a cycle', cycle],
    ['payload.a.f is a function', { a: { f() {} } }],
    ['payload[1] is a symbol', [1, Symbol('s')]],
    ['payload.at is an invalid Date', { at: new Date(NaN) }],
    ['payload.url is an instance of URL', { url: new URL('http://127.0.0.1') }],
    ['payload.p is an instance of Promise', { p: Promise.resolve() }],
    ['payload.price is an instance of Money', { price: new Money() }],
    ['nested more than 100 deep', JSON.parse('['.repeat(500) + ']'.repeat(500))],
    ['larger than maxPayloadBytes', 'é'.repeat(600_000)],
    ['larger than maxPayloadBytes', Array.from({ length: 60 }).reduce((shared) => [shared, shared], [])],
  ])('refuses with: %s', (message, value) => {
    expect(() => store(value)).toThrow(message);
  });

  it('reads the stored format of rich values, and refuses a newer one', () => {
    expect(decode('{"$retriable":1,"json":{"n":"1"},"meta":{"values":{"n":["bigint"]}}}')).toEqual({ n: 1n });
    expect(() => decode('{"$retriable":2,"x":1}')).toThrow('newer format');
  });
});

describe('a stored error', () => {
  it('keeps name, message, stack, code and causes, and no request headers', () => {
    class Gone extends Error {}
    const cause = new Error('socket closed');
    const error = Object.assign(new Gone('GET postgres://u:hunter2@db/x?token=s3cret failed', { cause }), {
      code: 'E_GONE',
      config: { headers: { Authorization: 'Bearer s3cret' } },
    });
    cause.cause = error;
    const summary = summarize(error);
    expect(summary).toMatchObject({ name: 'Gone', code: 'E_GONE', stack: expect.stringContaining('values.spec') });
    expect(summary.causes).toEqual([{ name: 'Error', message: 'socket closed' }]);
    expect(
      JSON.stringify([summary, summarize({ headers: { cookie: 's3cret' } }), summarize({ password: 'hunter2' })]),
    ).not.toMatch(/hunter2|s3cret/);
  });

  it('is clipped', () => {
    expect(JSON.stringify(summarize(new Error('x'.repeat(5_000_000)))).length).toBeLessThan(7_000);
  });

  it('hides credentials but not prose', () => {
    expect(redact('Authorization: Bearer eyJhbGciOi.J9.x-y; redis://:p@ss@host')).toBe(
      'Authorization: Bearer ***; redis://:***@host',
    );
    expect(redact('Basic authentication failed; Bearer Authentication too')).toBe(
      'Basic authentication failed; Bearer Authentication too',
    );
  });

  it('shares a group with errors that differ only in ids and numbers', () => {
    const group = failureGroup('Error: order 17 of cus_NffrFeUfNV timed out at 10.0.0.1:443');
    expect(failureGroup('Error: order 9c5b94b1-35ad-49bb of cus_QxzLmnoPab timed out at 10.0.3.12:80')).toBe(group);
    expect(failureGroup('Error: order 17 of cus_NffrFeUfNV was refused at 10.0.0.1:443')).not.toBe(group);
  });
});

describe('an error class', () => {
  it('knows its twin in another copy of the package, and no other class', async () => {
    const ours = await import('nestjs-retriable');
    jest.resetModules();
    const theirs = await import('../../src/job/errors.js');
    const error = new theirs.PayloadError();
    expect(theirs.PayloadError).not.toBe(ours.PayloadError);
    expect(
      [ours.PayloadError, ours.NonRetriableError, ours.QueueFullError].map((type) => error instanceof type),
    ).toEqual([true, true, false]);
  });
});

describe('ids and keys', () => {
  it('ids are distinct and sort in the order they were made', () => {
    const ids = Array.from({ length: 100_000 }, newId);
    expect(ids.every((id, index) => index === 0 || ids[index - 1] < id)).toBe(true);
  });

  it('keys that no store can index stay apart', () => {
    const keys = ['a\n', 'a\0', 'a ', 'a\ud800', 'x'.repeat(5000), 'x'.repeat(5001)].map((key) => toKey(key, 'key'));
    expect(new Set(keys).size).toBe(6);
    expect(keys.every((key) => key.length <= 200 && key.isWellFormed())).toBe(true);
  });
});
