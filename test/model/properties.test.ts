import fc from 'fast-check';
import { expect, it } from 'vitest';
import { keyOf } from '../../lib/model/annotations/definition.js';
import { ANNOTATIONS } from '../../lib/model/annotations/table.js';
import { buildSpec } from '../../lib/model/build-spec.js';
import { cidrContains } from '../../lib/model/cidr.js';
import { place } from '../../lib/model/placement.js';
import { readPolicies } from '../../lib/model/policies.js';
import { matchProfile } from '../../lib/model/profiles.js';
import { replacementOf } from '../../lib/model/replacement.js';
import { AWS, build, CERT, port, serviceOf, settingsOf } from './builders.js';

const RUNS = { seed: 7, numRuns: 1000 };
const KEYS = ANNOTATIONS.map((one) => keyOf(one) + (one.suffix ? '.80' : ''));
const WORDS = [
  CERT,
  ...'true false on * , = : \\ / 80 -1 1e9 http ip dualstack internal 10.0.0.0/8 ::/0 __proto__ constructor stickiness.enabled subnet-1 pl-1 eipalloc-1'.split(
    ' ',
  ),
];

const noise = fc.oneof(
  fc.string({ unit: 'binary' }),
  fc.array(fc.constantFrom(...WORDS, ' ', '\n'), { maxLength: 4 }).map((words) => words.join('')),
);
const profiles = fc.constantFrom('fairlead', 'lbc', 'ccm-nlb', 'ccm-classic', 'alibaba');
const ports = (...protocols) =>
  fc.array(
    fc
      .tuple(fc.constantFrom(53, 80, 443), fc.constantFrom(...protocols))
      .map(([number, protocol]) => port(`p${number}`, number, { protocol })),
    { maxLength: 3 },
  );

function expectBounded(problems) {
  expect(problems.length).toBeLessThanOrEqual(41);
  for (const { message, path } of problems) {
    expect(message).toMatch(/^\P{Cc}{1,900}$/u);
    expect(path).toBeDefined();
  }
}

it('answers any Service with a value or with printable, located errors', () => {
  const key = fc.oneof(
    { weight: 6, arbitrary: fc.constantFrom(...KEYS) },
    noise.map((text) => AWS + text),
  );
  const services = fc
    .tuple(
      fc.dictionary(key, noise, { maxKeys: 4 }),
      ports('TCP', 'UDP', 'SCTP'),
      fc.option(fc.array(noise), { nil: undefined, freq: 2 }),
    )
    .map(([annotations, ports, loadBalancerSourceRanges]) =>
      serviceOf(annotations, { ports, loadBalancerSourceRanges }),
    );
  const settings = settingsOf();
  fc.assert(
    fc.property(services, profiles, (service, profile) => {
      matchProfile(service, settings);
      readPolicies(service);
      const { value, errors, warnings } = buildSpec(service, { profile, settings });
      expect(value === undefined).toBe(errors.length > 0);
      expectBounded(errors);
      expectBounded(warnings);
      if (value) expectBounded(place(value, {}, settings).errors);
    }),
    RUNS,
  );
});

it('bounds its messages whatever the size of the input', () => {
  for (const unit of ['a', ' ', ',', '\\', 'a.b', 'x,y=', '1.', '\u001b']) {
    for (const size of [60_000, 250_000]) {
      const text = `a${unit.repeat(size / unit.length)}b`;
      const { errors, warnings } = build(
        Object.fromEntries([...KEYS, text].map((key) => [key, text])),
      );
      expect(errors.length).toBeGreaterThan(0);
      expectBounded(errors);
      expectBounded(warnings);
    }
  }
});

const sensible = fc.record(
  {
    scheme: fc.constantFrom('internal', 'internet-facing'),
    'nlb-target-type': fc.constantFrom('ip', 'instance'),
    'ip-address-type': fc.constantFrom('ipv4', 'dualstack'),
    'disable-nlb-sg': fc.constantFrom('true', 'false', ''),
    'security-groups': fc.constantFrom('sg-1', 'sg-2', ''),
    'service.beta.kubernetes.io/load-balancer-source-ranges': fc.constantFrom('10.1.0.0/16', ''),
  },
  { requiredKeys: [] },
);

it('is stable: its own result as the live NLB changes nothing, whatever the mode becomes', () => {
  const modes = fc.constantFrom('Managed', undefined);
  const placement = { subnets: [], securityGroupIds: [], vpcCidrs: [] };
  let built = 0;
  fc.assert(
    fc.property(sensible, profiles, modes, modes, (annotations, profile, before, after) => {
      const spec = build(annotations, {
        profile,
        settings: { nlbSecurityGroupMode: before },
      }).value;
      if (!spec) return;
      built++;
      const existing = { spec, placement };
      const again = build(annotations, {
        profile,
        existing,
        settings: { nlbSecurityGroupMode: after },
      });
      expect(again.value).toEqual(spec);
      expect(replacementOf(existing, { spec: again.value, placement })).toBeUndefined();
    }),
    RUNS,
  );
  expect(built).toBeGreaterThan(500);
});

it('never admits a client outside the source ranges without saying so', () => {
  fc.assert(
    fc.property(sensible, profiles, ports('TCP', 'UDP'), (annotations, profile, ports) => {
      const { value, warnings } = build(annotations, {
        profile,
        ports,
        loadBalancerSourceRanges: ['10.1.0.0/16'],
      });
      if (!value) return;
      const { mode, rules, clients } = value.security;
      if (mode === 'supplied') {
        expect(warnings.map(({ reason }) => reason)).toContain('SourceRangesNotEnforced');
      } else {
        const sources = clients ?? rules.map(({ source }) => source);
        expect(sources.length).toBeGreaterThan(0);
        expect(sources.every((source) => cidrContains('10.1.0.0/16', source))).toBe(true);
      }
    }),
    RUNS,
  );
});
