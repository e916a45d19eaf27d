import { beforeEach, expect, it } from 'vitest';
import { resolvePlacement } from '../../lib/aws/network.js';
import { AwsModel, directCloud, type SampleVpc, seedSampleVpc } from '../../lib/local/aws/index.js';
import { CERT, port, settingsOf, specOf, textOf } from './builders.js';

const PUBLIC = { scheme: 'internet-facing' };
let model: AwsModel;
let vpc: SampleVpc;

beforeEach(() => {
  model = new AwsModel();
  vpc = seedSampleVpc(model, { clusterId: 'prod' });
});

async function resolve(annotations, options = {}) {
  const spec = specOf(annotations, options);
  model.calls.length = 0;
  const settings = settingsOf({ vpcId: options.vpcId ?? vpc.vpcId });
  const { value, errors } = await resolvePlacement(
    directCloud(model),
    spec,
    settings,
    options.existing,
  );
  return {
    spec,
    placement: value,
    subnetIds: value?.subnets.map(({ subnetId }) => subnetId),
    refusal: textOf(errors),
    calls: model.calls.map(({ action }) => action),
  };
}

const group = (name, vpcId = vpc.vpcId) =>
  model.seed.securityGroup({ vpcId, name, tags: { Name: name } });

it.each(['lbc', 'ccm-nlb'])(
  'places a plain Service of the %s profile with one call',
  async (profile) => {
    const calls = ['DescribeSubnets'];
    expect(await resolve(PUBLIC, { profile })).toMatchObject({
      subnetIds: vpc.publicSubnetIds,
      calls,
    });
    expect(await resolve({ internal: 'true' }, { profile })).toMatchObject({
      subnetIds: vpc.privateSubnetIds,
      calls,
    });
  },
);

it('asks nothing for an edit of ports or ranges', async () => {
  const list = model.seed.prefixList({ cidrs: ['198.51.100.0/24'], maxEntries: 5 });
  group('edge');
  for (const annotations of [
    { 'ssl-cert': CERT, 'security-group-prefix-lists': list, 'ip-address-type': 'dualstack' },
    { subnets: 'private-b, private-a', 'security-groups': 'edge' },
  ]) {
    const existing = await resolve(annotations);
    expect(existing.refusal).toBe('');
    const edit = { existing, ports: [port('other', 90)], loadBalancerSourceRanges: ['10.0.0.0/8'] };
    expect(await resolve(annotations, edit)).toMatchObject({
      placement: existing.placement,
      calls: [],
    });
  }
});

it('reads routes in a VPC without role tags, page by page', async () => {
  const vpcId = model.seed.vpc({ cidr: '10.9.0.0/16', secondaryCidrs: ['100.64.0.0/16'] });
  const [outer, inner] = [true, false].map((isPublic, index) =>
    model.seed.subnet({ vpcId, zone: 'us-east-1a', cidr: `10.9.${index}.0/24`, public: isPublic }),
  );
  Object.assign(model.paging, { largestPage: 1, emptyFirstPage: true });
  expect((await resolve(PUBLIC, { vpcId })).subnetIds).toEqual([outer]);
  const bare = await resolve({ 'disable-nlb-sg': 'true' }, { vpcId });
  expect(bare).toMatchObject({
    subnetIds: [inner],
    placement: { vpcCidrs: ['10.9.0.0/16', '100.64.0.0/16'] },
  });
  expect((await resolve({ 'disable-nlb-sg': 'true' }, { vpcId, existing: bare })).calls).toEqual(
    [],
  );
});

it('names every reference that is wrong, and takes no name for a wildcard', async () => {
  const foreign = group('elsewhere', model.seed.vpc({}));
  const starred = group('edge*');
  group('edge-1');
  const found = await resolve({ 'security-groups': `edge*, ${vpc.nodeSecurityGroupId}` });
  expect(found.placement.securityGroupIds).toEqual([starred, vpc.nodeSecurityGroupId]);
  const absent = CERT.replace(/5{4}$/, '0000');
  const { refusal } = await resolve({
    subnets: 'subnet-0123',
    'security-groups': `${foreign},edge?1`,
    'ssl-cert': absent,
  });
  for (const name of ['subnet-0123', foreign, 'edge?1', absent]) expect(refusal).toContain(name);
});

it("knows the weight of AWS's own prefix lists", async () => {
  const name = 'com.amazonaws.global.cloudfront.origin-facing';
  const id = model.seed.prefixList({
    name,
    cidrs: ['198.51.100.0/24'],
    maxEntries: 55,
    awsManaged: true,
  });
  expect((await resolve({ 'security-group-prefix-lists': id })).refusal).toContain(
    'need 110 rules',
  );
});

it('does not blame the Service for a throttle', async () => {
  model.fail({ action: 'DescribeCertificate', code: 'ThrottlingException' });
  await expect(resolve({ 'ssl-cert': CERT })).rejects.toThrow('Injected failure');
});
