import fc from 'fast-check';
import { expect, it } from 'vitest';
import { cidrContains, familyOf } from '../../lib/model/cidr.js';
import { ruleKey } from '../../lib/model/observed.js';
import { planFrontend, revoke } from '../../lib/plan/frontend.js';

const QUOTA = 6;
const RUNS = { seed: 1, numRuns: 200 };
const PORTS = [80, 443];
const CIDRS = [
  '10.0.0.0/8',
  '10.1.0.0/16',
  '10.1.1.0/24',
  '10.2.0.0/16',
  '192.0.2.0/24',
  '192.0.2.0/25',
  '198.51.100.0/24',
  '2001:db8::/32',
  '2001:db8:1::/48',
  '2001:db8:2::/48',
  'fd00::/8',
];
const CLIENTS = [
  '10.1.1.1',
  '10.1.2.1',
  '10.2.0.1',
  '10.3.0.1',
  '192.0.2.1',
  '192.0.2.200',
  '198.51.100.1',
  '2001:db8:1::1',
  '2001:db8:2::1',
  '2001:db8:3::1',
  'fd00::1',
].flatMap((address) => PORTS.map((port) => ({ address, port })));
const RULES = CIDRS.flatMap((source) =>
  PORTS.map((port) => ({ protocol: 'tcp', fromPort: port, toPort: port, source })),
);

const ofFamily = (rules, family) => rules.filter(({ source }) => familyOf(source) === family);
const used = (rules) => Math.max(ofFamily(rules, 'ipv4').length, ofFamily(rules, 'ipv6').length);
const keys = (rules) => rules.map(ruleKey).sort();
const admits = (rules, { address, port }) =>
  rules.some(({ source, fromPort }) => fromPort === port && cidrContains(source, address));
const fitting = fc
  .shuffledSubarray(RULES)
  .map((rules) => ['ipv4', 'ipv6'].flatMap((family) => ofFamily(rules, family).slice(0, QUOTA)));

/** The group's rules after each step, with EC2's refusals of a repeated or a missing rule. */
function statesOf(present, rules, rulesPerGroup = QUOTA) {
  const desired = { spec: { security: { mode: 'managed', rules } }, placement: {}, rulesPerGroup };
  const { narrowing, open, stale } = planFrontend(desired, {
    frontend: { rules: present },
    listeners: [],
    targetGroups: [],
  });
  const states = [present];
  for (const step of [...narrowing, ...open, ...revoke(stale)]) {
    const current = states.at(-1);
    const known = step.rules.filter((rule) => keys(current).includes(ruleKey(rule)));
    expect(step.rules).not.toEqual([]);
    expect(known).toEqual(step.do === 'authorize' ? [] : step.rules);
    states.push(
      step.do === 'authorize'
        ? [...current, ...step.rules]
        : current.filter((rule) => !keys(known).includes(ruleKey(rule))),
    );
  }
  return states;
}

const cutOff = (states, present, wanted) =>
  CLIENTS.filter(
    (client) =>
      admits(present, client) &&
      admits(wanted, client) &&
      !states.every((rules) => admits(rules, client)),
  );

it('ends exact, never passes the quota, and touches no rule that stays', () => {
  const property = fc.property(fitting, fitting, (present, wanted) => {
    const states = statesOf(present, wanted);
    const staying = keys(present).filter((key) => keys(wanted).includes(key));
    expect(keys(states.at(-1))).toEqual(keys(wanted));
    for (const rules of states) {
      expect(used(rules)).toBeLessThanOrEqual(QUOTA);
      expect(keys(rules)).toEqual(expect.arrayContaining(staying));
      expect([...keys(present), ...keys(wanted)]).toEqual(expect.arrayContaining(keys(rules)));
    }
    expect(statesOf(states.at(-1), wanted)).toHaveLength(1);
  });
  fc.assert(property, RUNS);
});

it('with room for both lists, cuts no client that both allow', () => {
  const property = fc.property(fitting, fitting, (present, wanted) => {
    expect(cutOff(statesOf(present, wanted, 2 * QUOTA), present, wanted)).toEqual([]);
  });
  fc.assert(property, RUNS);
});

it('with one free place, narrows or widens every range and cuts no client that both allow', () => {
  const pairs = [
    ['10.1.0.0/16', '10.1.1.0/24'],
    ['10.2.0.0/15', '10.2.0.0/16'],
    ['192.0.2.0/24', '192.0.2.0/25'],
  ];
  const changes = PORTS.flatMap((port) =>
    pairs.map((pair) =>
      pair.map((source) => ({ protocol: 'tcp', fromPort: port, toPort: port, source })),
    ),
  );
  const edits = fc.tuple(fc.shuffledSubarray(changes, { minLength: 1 }), fc.nat(63), fc.boolean());
  const property = fc.property(edits, ([chosen, widened, reversed]) => {
    const side = (flip) => chosen.map((pair, index) => pair[((widened >> index) & 1) ^ flip]);
    const [present, wanted] = [side(0), reversed ? side(1).reverse() : side(1)];
    expect(cutOff(statesOf(present, wanted, present.length + 1), present, wanted)).toEqual([]);
  });
  fc.assert(property, RUNS);
});

it('makes no room in one address family at the cost of the other', () => {
  const property = fc.property(fitting, fitting, (present, wanted) => {
    const roomy = (family) =>
      new Set(keys(ofFamily([...present, ...wanted], family))).size <= QUOTA;
    const cut = cutOff(statesOf(present, wanted), present, wanted);
    expect(cut.filter(({ address }) => roomy(familyOf(address)))).toEqual([]);
  });
  fc.assert(property, RUNS);
});
