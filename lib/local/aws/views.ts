import type { SecurityGroup, SecurityGroupRule } from '@aws-sdk/client-ec2';
import type {
  LoadBalancerAttributes,
  LoadBalancerDescription,
  PolicyDescription,
} from '@aws-sdk/client-elastic-load-balancing';
import type {
  Listener,
  LoadBalancer,
  TargetGroup,
} from '@aws-sdk/client-elastic-load-balancing-v2';
import type { Picture } from '../../aws/path/index.js';
import { instanceStates } from './classic/instances.js';
import { describeHealth } from './elb/health.js';
import * as rows from './rows.js';
import type { State } from './state.js';
import { copy, deepFreeze, type Pair, type Tags, toRecord } from './values.js';

type Tagged<Shape> = Omit<Shape, 'Tags'> & { Tags: Tags };
type Listed<Shape> = Tagged<Shape> & { Attributes: Tags };

/** SDK shapes in creation order, with tags and attributes as plain records. */
export interface Listing {
  loadBalancers: Listed<Omit<LoadBalancer, 'State'>>[];
  /** These keep the SDK's own shape of attributes. */
  classicLoadBalancers: (Tagged<LoadBalancerDescription> & {
    Attributes: LoadBalancerAttributes;
    PolicyDescriptions: PolicyDescription[];
  })[];
  listeners: (Listed<Listener> & { ExtraCertificates: string[] })[];
  targetGroups: Listed<TargetGroup>[];
  /** Draining targets are left out. */
  targets: { TargetGroupArn: string; Id: string; Port: number }[];
  securityGroups: Tagged<SecurityGroup>[];
  rules: Tagged<SecurityGroupRule>[];
}

/** Rows and their lists never change, so each needs converting only once. */
function once<Input extends object, Output>(convert: (input: Input) => Output) {
  const results = new WeakMap<Input, Output>();
  return (input: Input): Output => {
    const known = results.get(input);
    if (known) return known;
    const result = deepFreeze(convert(input));
    results.set(input, result);
    return result;
  };
}

function view<Row extends object, Item>(convert: (row: Row) => Item) {
  const itemOf = once(convert);
  return once((all: Row[]) => all.map(itemOf));
}

function listed<Shape>({ shape, tags, attributes }: rows.ElbRow<Shape>) {
  return { ...copy(shape), Tags: toRecord(tags), Attributes: toRecord(attributes) };
}

function tagged<Row extends { Tags?: Partial<Pair>[] }>(row: Row): Tagged<Row> {
  return { ...copy(row), Tags: toRecord(row.Tags) };
}

const listedTarget = once(({ groupArn, id, port }: rows.TargetRow) => ({
  TargetGroupArn: groupArn,
  Id: id,
  Port: port,
}));

const LISTED = {
  loadBalancers: view((row: rows.LoadBalancerRow) => {
    const { State: _, ...rest } = listed(row);
    return rest;
  }),
  classics: view(({ shape, tags, attributes, policies }: rows.ClassicRow) => ({
    ...copy(shape),
    Tags: toRecord(tags),
    Attributes: attributes,
    PolicyDescriptions: policies,
  })),
  listeners: view((row: rows.ListenerRow) => ({
    ...listed(row),
    ExtraCertificates: row.extraCertificates,
  })),
  targetGroups: view(listed<TargetGroup>),
  targets: once((all: rows.TargetRow[]) => all.filter(rows.isServing).map(listedTarget)),
  groups: view(tagged<SecurityGroup>),
  rules: view(tagged<SecurityGroupRule>),
};

export function listingOf(state: State): Listing {
  return Object.freeze({
    loadBalancers: LISTED.loadBalancers(state.loadBalancers.all()),
    classicLoadBalancers: LISTED.classics(state.classics.all()),
    listeners: LISTED.listeners(state.listeners.all()),
    targetGroups: LISTED.targetGroups(state.targetGroups.all()),
    targets: LISTED.targets(state.targets.all()),
    securityGroups: LISTED.groups(state.groups.all()),
    rules: LISTED.rules(state.rules.all()),
  });
}

const PICTURED = {
  loadBalancers: view(rows.withAttributes<LoadBalancer>),
  listeners: view(({ shape }: rows.ListenerRow) => shape),
  prefixLists: view(({ shape, entries }: rows.PrefixListRow) => ({
    PrefixListId: shape.PrefixListId,
    Entries: entries,
  })),
};

/** Health depends on nearly everything, so it is worked out afresh for every target. */
export function pictureOf(state: State): Picture {
  return deepFreeze({
    loadBalancers: PICTURED.loadBalancers(state.loadBalancers.all()),
    classicLoadBalancers: state.classics.all().map((row) => ({
      ...row.shape,
      Attributes: row.attributes,
      InstanceStates: instanceStates(state, row),
    })),
    listeners: PICTURED.listeners(state.listeners.all()),
    targetGroups: state.targetGroups.all().map((group) => ({
      ...rows.withAttributes(group),
      Targets: state.targets
        .by('group', group.arn)
        .map((target) => describeHealth(state, group, target)),
    })),
    securityGroupRules: state.rules.all(),
    networkInterfaces: state.interfaces.all(),
    subnets: state.subnets.all(),
    vpcs: state.vpcs.all(),
    prefixLists: PICTURED.prefixLists(state.prefixLists.all()),
  });
}
