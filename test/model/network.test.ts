import { describe, expect, it } from 'vitest';
import { replacementOf } from '../../lib/model/replacement.js';
import { ALIBABA, blueprintOf, refusal, specOf } from './builders.js';

const PUBLIC = { scheme: 'internet-facing' };
const ZONES = `${ALIBABA}zone-maps`;
const ALICLOUD = 'service.beta.kubernetes.io/alicloud-loadbalancer-';

describe('scheme', () => {
  it.each([
    ['fairlead', 'internal', 'internal', 'internet-facing'],
    ['lbc', 'internal', 'internal', 'internet-facing'],
    ['alibaba', 'internet-facing', 'internal', 'internet-facing'],
    ['ccm-nlb', 'internet-facing', 'internet-facing', 'internet-facing'],
  ])('when unstated in the %s profile', (profile, ...expected) => {
    const live = [undefined, blueprintOf(), blueprintOf(PUBLIC)];
    expect(live.map((existing) => specOf({}, { profile, existing }).scheme)).toEqual(expected);
  });

  it.each([
    [{ internal: '0.0.0.0/0' }, 'internal'],
    [{ internal: 'false' }, 'internet-facing'],
    [{ scheme: 'internal' }, 'internal'],
    [{ [`${ALICLOUD}address-type`]: 'Intranet' }, 'internal'],
  ])('reads %j alike in every profile', (annotations, scheme) => {
    for (const profile of ['ccm-nlb', 'lbc', 'alibaba']) {
      expect(specOf(annotations, { profile }).scheme).toBe(scheme);
    }
  });

  it.each(['False', '0', 'f', 'no', 'false '])('refuses internal: %j', (internal) => {
    expect(refusal({ internal })).toContain('ambiguous');
  });

  it('refuses two that disagree', () => {
    expect(refusal({ ...PUBLIC, internal: 'true' })).toContain('differ on which wins');
    const both = {
      [`${ALIBABA}address-type`]: 'internet',
      [`${ALICLOUD}address-type`]: 'intranet',
    };
    expect(refusal(both)).toContain('Remove one of them');
  });
});

describe('subnets and addresses', () => {
  it('reads a zone map under either prefix', () => {
    const map = 'us-east-1b:subnet-b::eipalloc-1, us-east-1a:subnet-a::eipalloc-2';
    const { network } = specOf({ [`${ALICLOUD}zone-maps`]: map }, { profile: 'alibaba' });
    expect(network).toEqual({
      subnets: [
        { ref: 'subnet-b', zone: 'us-east-1b' },
        { ref: 'subnet-a', zone: 'us-east-1a' },
      ],
      allocationIds: ['eipalloc-1', 'eipalloc-2'],
    });
  });

  it.each([
    [{ ...PUBLIC, subnets: 'b, a', 'eip-allocations': 'eipalloc-1' }, 'lists 1 for 2 subnets'],
    [{ 'eip-allocations': 'eipalloc-1' }, 'cannot have Elastic IPs'],
    [{ ...PUBLIC, 'private-ipv4-addresses': '10.0.0.9' }, 'cannot have chosen private addresses'],
    [{ ...PUBLIC, 'eip-allocations': 'eipalloc-1,eipalloc-1' }, 'listed twice'],
    [{ 'ipv6-addresses': '2001:db8::1' }, '"dualstack"'],
    [{ 'source-nat-ipv6-prefixes': 'auto_assigned' }, 'source-nat: "on"'],
    [{ [ZONES]: 'us-east-1a:subnet-a' }, 'at least two zones'],
    [{ [ZONES]: 'cn-hangzhou-g:vsw-1,cn-hangzhou-j:vsw-2' }, 'AWS zone and subnet ID'],
    [{ [ZONES]: 'a:subnet-a:10.0.0.9,b:subnet-b' }, 'all or none'],
    [{ [ZONES]: 'a:subnet-a,b:subnet-b', subnets: 'subnet-a' }, 'sets this too'],
  ])('refuses %j', (annotations, message) => {
    expect(refusal(annotations)).toContain(message);
  });

  it('picks the family of the targets', () => {
    const dual = { 'ip-address-type': 'dualstack' };
    const ipFamilies = ['IPv4', 'IPv6'];
    expect(specOf(dual, { ipFamilies }).targetFamily).toBe('ipv6');
    expect(specOf(dual, { ipFamilies, profile: 'ccm-nlb' }).targetFamily).toBe('ipv4');
    expect(specOf({}, { ipFamilies }).targetFamily).toBe('ipv4');
    expect(refusal({}, { ipFamilies: ['IPv6'] })).toContain('needs a dual-stack');
  });
});

describe('replacementOf', () => {
  const at = (annotations, ...subnets) =>
    blueprintOf(
      annotations,
      {},
      subnets.map((one) => ({ subnetId: 'subnet-a', zone: 'a', cidrs: [], ...one })),
    );
  const eip = (id, subnetId = 'subnet-a') => ({ subnetId, allocationId: `eipalloc-${id}` });

  it('finds none in what AWS changes in place', () => {
    const edited = { ...PUBLIC, 'security-groups': 'sg-1', 'ip-address-type': 'dualstack' };
    expect(
      replacementOf(at(PUBLIC, eip(1)), at(edited, eip(1), eip(2, 'subnet-b'))),
    ).toBeUndefined();
  });

  it.each([
    [at({}), at(PUBLIC), 'scheme changes from internal to internet-facing'],
    [at({ name: 'a' }), at({ name: 'b' }), 'name changes from a to b'],
    [at({ name: 'a' }), at({}), 'name changes from a to a generated one'],
    [at({ 'disable-nlb-sg': 'true' }), at({}), 'cannot gain'],
    [at({}), at({ 'disable-nlb-sg': 'true' }), 'cannot lose'],
    [at(PUBLIC, eip(1)), at(PUBLIC, eip(2)), 'Elastic IP in subnet-a'],
    [at({}, {}), at({}, { privateIpv4Address: '10.0.0.9' }), 'private address in subnet-a'],
  ])('lets both exist at once (%#)', (live, wanted, reason) => {
    expect(replacementOf(live, wanted)).toEqual({ reasons: [expect.stringContaining(reason)] });
  });

  it('keeps two NLBs without security groups apart when they admit different clients', () => {
    const bare = (annotations, ranges) => ({
      ...at({}),
      spec: specOf(
        { 'disable-nlb-sg': 'true', ...annotations },
        { loadBalancerSourceRanges: ranges },
      ),
    });
    const live = bare({}, ['10.1.0.0/16']);
    expect(replacementOf(live, bare(PUBLIC, ['10.1.0.0/16'])).cannotOverlap).toBeUndefined();
    for (const ranges of [[], ['10.1.0.0/16', '10.2.0.0/16']]) {
      expect(replacementOf(live, bare(PUBLIC, ranges)).cannotOverlap).toMatch(
        /share their targets' rules.*source ranges in a separate edit/,
      );
      expect(replacementOf(live, bare({}, ranges))).toBeUndefined();
    }
    expect(replacementOf(bare({}), bare(PUBLIC)).cannotOverlap).toBeDefined();
  });

  it('says what keeps them from overlapping', () => {
    const named = replacementOf(at({ name: 'edge' }), at({ ...PUBLIC, name: 'edge' }));
    expect(named.cannotOverlap).toBe('both load balancers need the name edge');
    const shared = replacementOf(at(PUBLIC, eip(1), eip(2, 'b')), at(PUBLIC, eip(1), eip(3, 'b')));
    expect(shared.cannotOverlap).toBe('both load balancers need the Elastic IP eipalloc-1');
  });
});
