/** Two clusters in one VPC, among other people's resources, and the Services that come and go there. */
import { REALISTIC_DELAYS } from '../../lib/local/aws/index.js';
import { World } from '../../lib/local/virtual/world.js';
import { manifestOf, possible, RANGES, sliceOf } from './wishes.js';

export const MINUTE = 60_000;

function allowAll(aws, GroupId, CidrIp) {
  const IpPermissions = ['tcp', 'udp'].map((IpProtocol) => ({
    IpProtocol,
    FromPort: 1,
    ToPort: 1000,
    IpRanges: [{ CidrIp }],
  }));
  aws.call('ec2', 'AuthorizeSecurityGroupIngress', { GroupId, IpPermissions });
  return GroupId;
}

function seedNeighbours(aws, { vpcId, publicSubnetIds, nodeSecurityGroupId }) {
  const Tags = [{ Key: 'kubernetes.io/cluster/east', Value: 'owned' }];
  aws.call('elb', 'CreateLoadBalancer', {
    Name: 'neighbour',
    Type: 'network',
    Subnets: publicSubnetIds,
    Tags,
  });
  aws.call('elb', 'CreateTargetGroup', {
    Name: 'neighbour',
    Protocol: 'TCP',
    Port: 80,
    VpcId: vpcId,
    Tags,
  });
  // The same as the health check rule of an NLB without groups, which must borrow it.
  aws.call('ec2', 'AuthorizeSecurityGroupIngress', {
    GroupId: nodeSecurityGroupId,
    IpPermissions: [
      {
        IpProtocol: 'tcp',
        FromPort: 10_256,
        ToPort: 10_256,
        IpRanges: [{ CidrIp: '10.0.0.0/20' }],
      },
    ],
  });
}

/** Two NLBs that their owner shares with both clusters. The second has a listener of its own on port 443. */
function seedHosts(aws, { vpcId, publicSubnetIds }, group) {
  const Tags = [{ Key: 'fairlead.dev/shared-with', Value: 'east west/default' }];
  const hosts = ['host-0', 'host-1'].map((Name) => {
    const input = {
      Name,
      Type: 'network',
      Subnets: publicSubnetIds,
      SecurityGroups: [group],
      Tags,
    };
    return aws.call('elb', 'CreateLoadBalancer', input).LoadBalancers[0];
  });
  const [{ TargetGroupArn }] = aws.call('elb', 'CreateTargetGroup', {
    Name: 'owners',
    Protocol: 'TCP',
    Port: 443,
    VpcId: vpcId,
  }).TargetGroups;
  const DefaultActions = [{ Type: 'forward', TargetGroupArn }];
  aws.call('elb', 'CreateListener', {
    LoadBalancerArn: hosts[1].LoadBalancerArn,
    Protocol: 'TCP',
    Port: 443,
    DefaultActions,
  });
  return hosts;
}

export function createStage(seed, lagMs, names = ['east', 'west']) {
  const delays = {
    ...REALISTIC_DELAYS,
    readLagMs: lagMs,
    editLagMs: lagMs / 2,
    referenceLagMs: lagMs / 4,
  };
  const world = new World({ seed, aws: { delays, throttling: true } });
  const { aws } = world;
  const sites = names.map((name) => {
    const settings = {
      replaces: ['cloud-provider-aws'],
      nlbSecurityGroupMode: 'Managed',
      dnsWaitMinutes: 2,
      allowAdoption: true,
    };
    const cluster = world.addCluster(name, settings);
    const otherGroup = aws.seed.securityGroup({ vpcId: cluster.vpc.vpcId });
    // These two stay throughout, and carry the pods.
    const anchors = [
      cluster.addNode('anchor-0'),
      cluster.addNode('anchor-1', { instance: { groups: [otherGroup] } }),
    ];
    cluster.startForwarder();
    return { cluster, otherGroup, anchors, extras: [], slots: [] };
  });
  const { vpc } = sites[0].cluster;
  seedNeighbours(aws, vpc);
  const group = (cidr) => allowAll(aws, aws.seed.securityGroup({ vpcId: vpc.vpcId }), cidr);
  const facts = {
    userGroups: { open: group('0.0.0.0/0'), narrow: group(RANGES.a) },
    certificateArn: vpc.certificateArn,
    hosts: seedHosts(aws, vpc, group('0.0.0.0/0')),
  };
  return { world, aws, sites, facts, tenants: [] };
}

export const nameOf = (slot) => `web-${slot}`;

export const nextBase = ({ tenants }) => (tenants.length + 1) * 10;

/** One Service object, from its creation on. A successor of the same name is another tenant. */
export class Tenant {
  /** Valid wishes since the last rest. */
  wishes = [];
  /** Set while the Service was serving at the last rest and nothing but edits has happened to it. */
  steady = undefined;
  pods = [];

  constructor(stage, site, name, wish, base = nextBase(stage)) {
    Object.assign(this, { stage, site, name, base });
    this.label = `${site.cluster.settings.name}/${name}#${stage.tenants.length}`;
    stage.tenants.push(this);
    this.wish = wish;
    this.movePods(1, 0);
    this.uid = this.apply(wish).metadata.uid;
  }

  object() {
    const found = this.site.cluster.kube.get('Service', this.name);
    return found?.metadata.uid === this.uid ? found : undefined;
  }

  hostname() {
    return this.hiddenAs ?? this.object()?.status?.loadBalancer?.ingress?.[0]?.hostname;
  }

  condition() {
    return this.object()?.status?.conditions?.find(({ type }) => type === 'LoadBalancerReady');
  }

  apply(asked) {
    const wish = possible(asked);
    // A Classic listener cannot be edited: it is deleted and made again.
    const rewired = wish.portShift !== this.wish.portShift || wish.tls !== this.wish.tls;
    if (rewired && this.wishes.some(({ classic }) => classic)) this.steady = undefined;
    this.note(wish);
    const { kube } = this.site.cluster;
    kube.apply(sliceOf(this.name, this.base, wish, this.pods));
    return kube.apply(manifestOf(this.name, this.base, wish, this.stage.facts));
  }

  note(wish) {
    this.wish = wish;
    if (!wish.invalid || wish.clusterIp || wish.deleted) this.wishes.push(wish);
  }

  movePods(count, anchor) {
    const { id } = this.site.anchors[anchor];
    this.pods = Array.from({ length: count }, () => ({
      address: this.stage.aws.seed.podAddress(id),
      node: `anchor-${anchor}`,
    }));
    if (count === 0) this.steady = undefined;
    this.site.cluster.kube.apply(sliceOf(this.name, this.base, this.wish, this.pods));
  }

  targetIds() {
    if (this.wish.pods) return this.pods.map(({ address }) => address);
    return [...this.site.anchors, ...this.site.extras.filter(({ ready }) => ready)].map(
      ({ id }) => id,
    );
  }
}
