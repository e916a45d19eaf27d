import fc from 'fast-check';
import { expect, it } from 'vitest';
import { BACKEND, formatRule } from '../../lib/model/access.js';
import { carriers, placedKey, wantedRules } from '../../lib/plan/target-rules.js';

const RUNS = { seed: 1, numRuns: 300 };
const BACKEND_ID = 'sg-backend';

const requiredRule = fc.record({
  group: fc.constantFrom('sg-nodes', 'sg-pods'),
  protocol: fc.constantFrom('tcp', 'udp'),
  port: fc.constantFrom(53, 80, 8080, 10256, 29999, 30000, 31000, 32767, 32768, 40000),
  source: fc.constantFrom(BACKEND, BACKEND, 'sg-users', '10.0.0.0/20'),
});
const services = fc.array(fc.array(requiredRule, { maxLength: 5 }), { maxLength: 8 });

const claimsOf = (all) => all.map((rules) => ({ backend: true, grants: rules.map(formatRule) }));
const distinct = (rules) => [
  ...new Map([...rules].map((rule) => [placedKey(rule), rule])).values(),
];
const rulesFor = (all, backendId = BACKEND_ID) =>
  distinct(wantedRules(claimsOf(all), backendId).values()).map((rule) => ({
    ...rule,
    present: true,
  }));
const allows = ({ group, rule }, wanted) =>
  group === wanted.group &&
  rule.protocol === wanted.protocol &&
  rule.source === (wanted.source === BACKEND ? BACKEND_ID : wanted.source) &&
  rule.fromPort <= wanted.port &&
  wanted.port <= rule.toPort;

it('all required access is allowed, by rules that end at a required port or at the end of the node ports', () => {
  const property = fc.property(services, (all) => {
    const [required, rules] = [all.flat(), rulesFor(all)];
    expect(required.filter((each) => !rules.some((rule) => allows(rule, each)))).toEqual([]);
    for (const placed of rules) {
      const { fromPort, toPort, source } = placed.rule;
      const ports = required.filter((each) => allows(placed, each)).map(({ port }) => port);
      const nodePorts =
        source === BACKEND_ID && ports.some((port) => port >= 30000 && port <= 32767);
      const ends = nodePorts ? [...ports, 30000, 32767] : ports;
      expect([fromPort, toPort]).toEqual([Math.min(...ends), Math.max(...ends)]);
      if (source !== BACKEND_ID) expect(toPort).toBe(fromPort);
    }
  });
  fc.assert(property, RUNS);
});

it('the backend group takes one rule for each group and protocol, in any order of claims', () => {
  const property = fc.property(services, (all) => {
    const ranges = rulesFor(all).filter(({ rule }) => rule.source === BACKEND_ID);
    expect(new Set(ranges.map(({ group, rule }) => `${group} ${rule.protocol}`)).size).toBe(
      ranges.length,
    );
    expect(rulesFor(all.toReversed()).map(placedKey).sort()).toEqual(
      rulesFor(all).map(placedKey).sort(),
    );
  });
  fc.assert(property, RUNS);
});

it('whichever new rules AWS refuses, what was allowed and is still claimed keeps a rule', () => {
  const property = fc.property(
    services,
    services,
    fc.infiniteStream(fc.boolean()),
    (before, after, lands) => {
      const old = rulesFor(before);
      const attempted = rulesFor(after).map((rule) => ({ ...rule, present: lands.next().value }));
      const rules = distinct([...attempted, ...old]);
      const carried = carriers(claimsOf(after), rules, BACKEND_ID);
      for (const each of after.flat()) {
        const carrier = carried.get(formatRule(each));
        expect(carrier !== undefined).toBe(
          rules.some((rule) => rule.present && allows(rule, each)),
        );
        if (carrier) expect(carrier.present && allows(carrier, each)).toBe(true);
      }
    },
  );
  fc.assert(property, RUNS);
});

it('once the new rules are there, no older one is needed', () => {
  const property = fc.property(services, services, (before, after) => {
    const carried = carriers(
      claimsOf(after),
      distinct([...rulesFor(before), ...rulesFor(after)]),
      BACKEND_ID,
    );
    expect(distinct(carried.values()).map(placedKey).sort()).toEqual(
      rulesFor(after).map(placedKey).sort(),
    );
  });
  fc.assert(property, RUNS);
});

it("a retired backend group's rules carry nothing", () => {
  const all = [[{ group: 'sg-nodes', protocol: 'tcp', port: 30000, source: BACKEND }]];
  const retired = rulesFor(all, 'sg-retired');
  expect([
    carriers(claimsOf(all), retired, BACKEND_ID).size,
    carriers(claimsOf(all), retired).size,
  ]).toEqual([0, 0]);
});
