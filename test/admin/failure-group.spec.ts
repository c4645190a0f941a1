import { describe, expect, it } from '@jest/globals';
import { failureGroup } from '../../src/job/failure-group.js';

const groups = (template: string, values: unknown[]) =>
  new Set(values.map((value) => failureGroup(`Error: ${template.replace('%', String(value))}`))).size;

describe('failure groups', () => {
  it.each([
    'Request failed with status code %',
    'Response code % (from https://example.test)',
    'HTTP %',
    'HTTP/1.1 % from 10.0.0.7:443',
    'HTTP Error %: no',
    '%',
    '% - {"id":17}',
    'The endpoint answered %',
    'Upstream responded with a %.',
    'Webhook 17 failed: %',
    'API error: %',
    'GET /orders/17 [%]',
    '{"statusCode":%,"id":17}',
    'order=17 http_status=%',
  ])('keep the statuses in "%s" apart', (template) => {
    expect(groups(template, [404, 429, 503])).toBe(3);
  });

  it.each<[string, unknown[]]>([
    ['GET /orders/17: %', ['404 Not Found', '409 Not Found']],
    ['Unexpected status %', [200, 522, 524]],
    ['ffmpeg exited with code %', [1, 137]],
    ['code %', [1, 137]],
    ['Twilio error %', [21211, 21610]],
    ['Query failed (SQLSTATE %)', ['23505', '40P01', '40001']],
    ['errno: %', [-2, -111]],
    ['{"code":"%"}', ['P2002', 'P2025']],
    ['Stream closed: %', ['ERR_HTTP2_STREAM_ERROR', 'ERR_HTTP2_GOAWAY_SESSION']],
    ['Message failed: % refused', ['450 4.2.1', '550 5.1.1']],
  ])('keep the codes in "%s" apart', (template, codes) => {
    expect(groups(template, codes)).toBe(codes.length);
  });

  it.each([
    'Order % timed out',
    'Order not found: %',
    'connect ECONNREFUSED 10.0.0.1:%',
    'Nothing listens on port %',
    'Timed out after % ms',
    'The call failed with % ms left',
    'Unknown postal code %',
    'Error %.0.0.1 is away',
    'status 503 at 2027-01-03T14:30:00.%Z',
    'GET /orders/% failed with status code 503',
  ])('merge the numbers in "%s"', (template) => {
    expect(groups(template, [17, 404, 443, 503, 8080])).toBe(1);
  });
});
