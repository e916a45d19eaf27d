import { describe, expect, it } from 'vitest';
import { blueprintOf, build, port, reasonsOf, refusal, specOf, warnings } from './builders.js';

const RANGES = 'service.beta.kubernetes.io/load-balancer-source-ranges';
const BARE = { 'disable-nlb-sg': 'true' };
const OWN = { 'security-groups': 'sg-1' };
const IP = { 'nlb-target-type': 'ip' };
const DUAL = { 'ip-address-type': 'dualstack' };
const OFFICE = { loadBalancerSourceRanges: ['203.0.113.0/24'] };
const ccm = (nlbSecurityGroupMode) => ({ profile: 'ccm-nlb', settings: { nlbSecurityGroupMode } });
const [ON, OFF, LBC] = [ccm('Managed'), ccm(undefined), { profile: 'lbc' }];
const securityOf = (annotations, options) => specOf(annotations, options).security;
const rulesOf = (annotations, options) =>
  securityOf(annotations, { ports: [port('http', 80)], ...options }).rules.map(
    ({ protocol, fromPort, source }) => `${protocol} ${fromPort} ${source}`,
  );

describe('which security groups', () => {
  const live = {
    new: undefined,
    none: blueprintOf(BARE),
    managed: blueprintOf(),
    supplied: blueprintOf(OWN),
  };

  it.each([
    ['new', ON, {}, 'managed', false],
    ['new', ON, OWN, 'supplied', false],
    ['new', OFF, {}, 'none', false],
    ['new', OFF, OWN, 'none', true],
    ['new', OFF, { 'disable-nlb-sg': 'false' }, 'managed', false],
    ['new', LBC, BARE, 'none', false],
    ['none', ON, {}, 'none', false],
    ['none', ON, OWN, 'none', true],
    ['none', ON, { 'disable-nlb-sg': 'false' }, 'managed', false],
    ['none', LBC, {}, 'none', false],
    ['none', LBC, OWN, 'supplied', false],
    ['managed', OFF, {}, 'managed', false],
    ['managed', OFF, OWN, 'managed', true],
    ['managed', ON, OWN, 'supplied', false],
    ['managed', ON, BARE, 'none', false],
    ['supplied', OFF, OWN, 'supplied', false],
    ['supplied', OFF, {}, 'supplied', false],
    ['supplied', ON, {}, 'managed', false],
  ])('%s, %j, %j: %s', (before, options, annotations, mode, warned) => {
    const result = build(annotations, { ...options, existing: live[before] });
    expect(result.value.security.mode).toBe(mode);
    expect(reasonsOf(result.warnings)).toEqual(warned ? ['SecurityGroupsIgnored'] : []);
  });

  it('keeps the security groups, and the managed rules current, while the mode is off', () => {
    const other = { 'security-groups': 'sg-2' };
    expect(securityOf(other, { ...OFF, existing: live.supplied }).groups).toEqual(['sg-1']);
    expect(rulesOf({}, { ...OFF, ...OFFICE, existing: live.managed })).toContain(
      'tcp 80 203.0.113.0/24',
    );
  });

  it('refuses a mode that differs only in case, and warns of any other', () => {
    expect(refusal({}, ccm('managed'))).toContain('ambiguous');
    expect(warnings({}, ccm('Enabled'))).toContain('get no security group');
    expect(warnings({}, { ...ccm('managed'), profile: 'lbc' })).toBe('');
  });

  it.each([
    ['ccm-nlb', '', 'first'],
    ['fairlead', '', 'first'],
    ['lbc', '', 'nothing'],
    ['lbc', 'true', 'backend'],
    ['ccm-nlb', 'false', 'nothing'],
  ])(
    'in the %s profile, with backend rules %j, targets admit %s',
    (profile, manage, targetsAdmit) => {
      const annotations = { ...OWN, 'manage-backend-security-group-rules': manage };
      expect(securityOf(annotations, { profile })).toEqual({
        mode: 'supplied',
        groups: ['sg-1'],
        targetsAdmit,
      });
    },
  );

  it('refuses contradictions and a sixth security group', () => {
    expect(refusal({ ...OWN, ...BARE })).toContain('Remove one of the two');
    const five = { 'security-groups': 'a,b,c,d,e' };
    expect(refusal({ ...five, 'manage-backend-security-group-rules': 'true' })).toContain(
      'takes 5',
    );
  });

  it("warns that ranges do not reach the user's own security groups", () => {
    expect(reasonsOf(build(OWN, OFFICE).warnings)).toEqual(['SourceRangesNotEnforced']);
  });
});

describe('managed rules', () => {
  it('prefers the field to the annotation, and stores ranges as EC2 does', () => {
    expect(rulesOf({ [RANGES]: '10.1.2.3/16, 10.1.0.0/16' })).toEqual(['tcp 80 10.1.0.0/16']);
    expect(warnings({ [RANGES]: '10.1.2.3/16' })).toContain('10.1.2.3/16 as 10.1.0.0/16');
    expect(rulesOf({ [RANGES]: '10.0.0.0/8' }, OFFICE)).toEqual(['tcp 80 203.0.113.0/24']);
  });

  it('opens nothing else beside a prefix list', () => {
    expect(rulesOf({ 'security-group-prefix-lists': 'pl-1' })).toEqual(['tcp 80 pl-1']);
    expect(refusal({ 'security-group-prefix-lists': '' })).toContain('nobody or everybody');
  });

  it('admits path MTU discovery by profile', () => {
    const key = 'enable-icmp-for-path-mtu-discovery';
    expect(rulesOf({}, ON)).toEqual(['tcp 80 0.0.0.0/0', 'icmp 3 0.0.0.0/0']);
    expect(rulesOf({ [key]: 'off' }, ON)).toEqual(['tcp 80 0.0.0.0/0']);
    expect(rulesOf({ [key]: 'on', ...DUAL })).toContain('icmpv6 2 ::/0');
  });

  it('implies no ::/0 beside an IPv4 range, and opens both families without ranges', () => {
    const ipv6 = { ipFamilies: ['IPv6'] };
    expect(rulesOf({ ...DUAL, ...IP }, { ...ipv6, ...OFFICE })).toEqual(['tcp 80 203.0.113.0/24']);
    expect(rulesOf({ ...DUAL, ...IP }, ipv6)).toEqual(['tcp 80 0.0.0.0/0', 'tcp 80 ::/0']);
    expect(refusal({ [RANGES]: '2001:db8::/32' })).toContain('dual-stack');
  });

  it('refuses a list that does not fit, with the numbers', () => {
    const ranges = (count) => ({
      loadBalancerSourceRanges: Array.from({ length: count }, (_, index) => `10.0.${index}.0/24`),
    });
    expect(refusal({}, ranges(100))).toContain(
      '100 IPv4 source ranges on 2 ports need 200 rules, and a security group holds 60',
    );
    expect(securityOf({}, ranges(30)).rules).toHaveLength(60);
    expect(refusal({}, { ...ON, ...ranges(21) })).toContain('need 63 rules');
    expect(refusal(BARE, ranges(31))).toContain('need 62 rules');
    expect(
      securityOf({}, { ...ranges(100), settings: { rulesPerSecurityGroup: 200 } }).rules,
    ).toHaveLength(200);
  });
});

describe('an NLB without security groups', () => {
  const PRESERVE = { 'target-group-attributes': 'preserve_client_ip.enabled=true' };

  it("admits each profile's usual clients", () => {
    expect(securityOf(BARE).clients).toBe('vpc');
    expect(securityOf({ ...BARE, scheme: 'internet-facing' }).clients).toEqual(['0.0.0.0/0']);
    expect(securityOf({ internal: 'true' }, OFF).clients).toEqual(['0.0.0.0/0']);
    expect(securityOf({}, { ...OFF, ...OFFICE }).clients).toEqual(['203.0.113.0/24']);
    expect(securityOf({ ...BARE, ...IP }).clients).toEqual([]);
  });

  it.each([
    [IP, {}, "do not see the client's address on port 80, 443"],
    [{ ...DUAL, ...IP, ...PRESERVE }, { ipFamilies: ['IPv6'] }, 'other IP family'],
    [{ 'security-group-prefix-lists': 'pl-1' }, {}, 'prefix lists'],
    [{ 'manage-backend-security-group-rules': 'false' }, {}, "leave the targets' groups alone"],
    [{}, { settings: { manageTargetRules: false } }, "leave the targets' groups alone"],
  ])('refuses ranges that it could not enforce: %j %j', (annotations, options, message) => {
    expect(refusal({ ...BARE, ...annotations }, { ...OFFICE, ...options })).toContain(message);
  });

  it('accepts ranges that keep nobody out', () => {
    expect(warnings({ ...BARE, ...IP }, { loadBalancerSourceRanges: ['0.0.0.0/0'] })).toBe('');
  });

  it("warns that pods' rules are shared, which a security group of its own avoids", () => {
    const shared = build({ ...BARE, ...IP, ...PRESERVE }, OFFICE);
    expect(reasonsOf(shared.warnings)).toEqual(['SourceRangesShared']);
    expect(warnings({ ...IP, ...PRESERVE }, OFFICE)).toBe('');
    expect(rulesOf({ ...IP, ...PRESERVE }, OFFICE)).toEqual(['tcp 80 203.0.113.0/24']);
  });
});
