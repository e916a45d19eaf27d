import { afterEach, beforeEach, expect, it, vi } from 'vitest';
import { ssmSettings } from '../../lib/control/runtime/settings.js';
import { SAMPLE_CLUSTER } from '../../lib/local/sample.js';

const CACHE_MS = 30_000;
const failure = (name) => Object.assign(new Error(name), { name });

function setUp() {
  const ssm = {
    values: new Map([['/fleet/prod', SAMPLE_CLUSTER]]),
    calls: 0,
    throttled: false,
    async send({ input: { Name } }) {
      ssm.calls++;
      if (ssm.throttled) throw failure('ThrottlingException');
      const all = [...ssm.values].map(([Name, value]) => ({ Name, Value: JSON.stringify(value) }));
      if (!Name) return { Parameters: all };
      if (!ssm.values.has(Name)) throw failure('ParameterNotFound');
      return { Parameter: all.find((each) => each.Name === Name) };
    },
  };
  return { ssm, store: ssmSettings(ssm, '/fleet', CACHE_MS) };
}

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

const READS = [
  ['get', async (store) => (await store.get('prod'))?.name, SAMPLE_CLUSTER.name],
  ['names', async (store) => (await store.names())[0], 'prod'],
];

it.each(READS)('%s: concurrent callers share one read', async (_, read, value) => {
  const { ssm, store } = setUp();
  const all = await Promise.all(Array.from({ length: 10 }, () => read(store)));
  expect(all).toEqual(Array(10).fill(value));
  expect(ssm.calls).toBe(1);
});

it.each(READS)(
  '%s: the last value serves while reads fail, until it is gone',
  async (_, read, value) => {
    const { ssm, store } = setUp();
    await read(store);
    vi.advanceTimersByTime(CACHE_MS);
    ssm.throttled = true;
    for (let call = 0; call < 10; call++) expect(await read(store)).toBe(value);
    expect(ssm.calls).toBe(2);

    ssm.throttled = false;
    ssm.values.clear();
    vi.advanceTimersByTime(CACHE_MS);
    expect(await read(store)).toBeUndefined();
    ssm.throttled = true;
    await expect(store.get('prod')).rejects.toThrow('Throttling');
  },
);

it.each(READS)(
  '%s: with no last value, a failed read is not an absence',
  async (_, read, value) => {
    const { ssm, store } = setUp();
    ssm.throttled = true;
    await expect(read(store)).rejects.toThrow('Throttling');
    ssm.throttled = false;
    expect(await read(store)).toBe(value);
  },
);
