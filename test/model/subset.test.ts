import { expect, it } from 'vitest';
import { nothingObserved, targetKey } from '../../lib/model/observed.js';
import { chooseSubset } from '../../lib/model/subset.js';
import { withinQuotas } from '../../lib/plan/quotas.js';
import { blueprintOf } from './builders.js';

const ZONES = ['a', 'b', 'c'];
const range = (count) => Array.from({ length: count }, (_, index) => index);
const keys = (targets) => targets.map(targetKey).sort();
const spread = (counts) => Math.max(...counts) - Math.min(...counts);
const rank = ({ idle, placedIn }) => (idle ? 1 : 0) + (placedIn === 'd' ? 2 : 0);

function sample(seed) {
  let state = seed * 7919;
  const below = (count) => {
    state = (state * 48271) % 2147483647;
    return state % count;
  };
  const plain = below(2) === 0;
  const wanted = range(1 + below(60)).map((index) => {
    const target = { id: `i-${index}`, port: 1, placedIn: ZONES[index % 3] };
    if (plain) return target;
    return below(8) === 0
      ? { ...target, placedIn: undefined, zone: 'all' }
      : { ...target, placedIn: 'abcd'[below(4)], idle: below(2) === 0 };
  });
  const crossZone = below(2) === 0;
  const pools = range(1 + below(5)).map(() => ({
    wanted,
    present: new Set(keys(wanted.filter(() => below(3) === 0))),
    crossZone: plain ? crossZone : below(2) === 0,
  }));
  const quotas = {
    targetsPerZone: 5 + below(60),
    targetsPerLoadBalancer: 5 + below(200),
    targetsPerGroup: 1 + below(80),
  };
  return { plain, wanted, pools, quotas };
}

/** Counts as AWS does. */
function fits(pools, chosen, quotas) {
  const zones = chosen.flatMap((targets, index) =>
    targets.map(({ zone, placedIn }) => (pools[index].crossZone ? 'all' : (zone ?? placedIn))),
  );
  return (
    zones.length <= quotas.targetsPerLoadBalancer &&
    chosen.every(({ length }) => length <= quotas.targetsPerGroup) &&
    [...'abcd'].every(
      (zone) =>
        zones.filter((each) => each === zone || each === 'all').length <= quotas.targetsPerZone,
    )
  );
}

it('a subset fits, wastes no room, is fair and spread, and stays put under churn', () => {
  for (const seed of range(150).map((index) => index + 1)) {
    const { plain, wanted, pools, quotas } = sample(seed);
    const about = `seed ${seed}`;
    const { chosen, reached } = chooseSubset(pools, quotas, ZONES, 'uid');
    expect(fits(pools, chosen, quotas), about).toBe(true);
    expect(reached.length > 0, about).toBe(chosen.some(({ length }) => length < wanted.length));
    chosen.forEach((targets, index) => {
      const left = wanted.filter((target) => !targets.includes(target));
      const wasted = left.some((one) => fits(pools, chosen.with(index, [...targets, one]), quotas));
      const passedOver = left.some((one) =>
        targets.some(
          (other) =>
            (pools[index].crossZone || other.placedIn === one.placedIn) && rank(one) < rank(other),
        ),
      );
      expect([targets.length > 0, wasted, passedOver], about).toEqual([true, false, false]);
      const perZone = ZONES.map(
        (zone) => targets.filter(({ placedIn }) => placedIn === zone).length,
      );
      if (plain) expect(spread(perZone), about).toBeLessThanOrEqual(1);
    });
    // Each zone's last places may go to the same port.
    if (plain)
      expect(spread(chosen.map(({ length }) => length)), about).toBeLessThanOrEqual(
        pools[0].crossZone ? 1 : 3,
      );

    const again = (targets) => {
      const settled = pools.map((pool, index) => ({
        ...pool,
        wanted: targets,
        present: new Set(keys(chosen[index])),
      }));
      return chooseSubset(settled, quotas, ZONES, 'uid').chosen;
    };
    expect(again(wanted.toReversed()).map(keys), about).toEqual(chosen.map(keys));
    const [gone, ...rest] = wanted;
    again([...rest, { ...gone, id: 'i-new' }]).forEach((targets, index) => {
      expect(targets, about).toEqual(
        expect.arrayContaining(chosen[index].filter((each) => each !== gone)),
      );
    });
  }
});

it('a gated pod is left out only if it is a target on no port', () => {
  const pods = range(4).map((index) => ({
    id: `10.0.0.${index}`,
    port: 1,
    waitingPod: `pod-${index}`,
  }));
  const { byPort, leftOutPods } = withinQuotas(
    {
      byPort: new Map([
        [80, pods],
        [443, pods],
      ]),
      warnings: [],
    },
    {
      ...blueprintOf({ 'nlb-target-type': 'ip' }),
      owner: {
        deployment: 'fairlead',
        cluster: 'prod',
        uid: 'uid-1',
        namespace: 'shop',
        name: 'web',
        life: 1,
      },
      observed: nothingObserved(),
      quotas: { targetsPerZone: 500, targetsPerLoadBalancer: 5, targetsPerGroup: 500 },
    },
  );
  const registered = byPort.get(80).map(({ waitingPod }) => waitingPod);
  expect([byPort.get(443).length, leftOutPods.length]).toEqual([2, 1]);
  expect(registered).not.toContain(leftOutPods[0]);
});
