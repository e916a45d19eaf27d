import type * as sdk from '@aws-sdk/client-elastic-load-balancing';
import { canonicalJson, sameValue } from '../../../messages/hash.js';
import { checkName, checkQuota, checkSelectors, INVALID } from '../elb/lookup.js';
import { withTags } from '../elb/tags.js';
import { ensure } from '../errors.js';
import type { Classic } from '../operation.js';
import { elbPage } from '../paging.js';
import type { State } from '../state.js';
import type { Pair } from '../values.js';
import { policyFields, withDefaultPolicy, withListeners } from './listeners.js';
import { classicOf } from './lookup.js';
import {
  checkNewSubnets,
  securityFields,
  subnetFields,
  syncClassicInterfaces,
} from './placement.js';
import { DEFAULT_ATTRIBUTES } from './settings.js';

/** What a repeated create has to match. */
function settingsOf(shape: sdk.LoadBalancerDescription, tags: Pair[]) {
  const { Scheme, Subnets = [], SecurityGroups = [], ListenerDescriptions = [] } = shape;
  const listeners = ListenerDescriptions.map(({ Listener }) => Listener);
  const sets: unknown[][] = [Subnets, SecurityGroups, listeners, tags];
  return [Scheme, sets.map((set) => set.map(canonicalJson).sort())];
}

function hostnameFields(state: State, name: string, internal: boolean) {
  const serial = Number.parseInt(state.newSuffix().slice(0, 7), 16);
  const DNSName = `${internal ? 'internal-' : ''}${name}-${serial}.${state.region}.elb.amazonaws.com`;
  return {
    DNSName,
    CanonicalHostedZoneName: internal ? undefined : DNSName,
    CanonicalHostedZoneNameID: 'Z35SXDOTRQ7X7K',
  };
}

export const CreateLoadBalancer: Classic<'CreateLoadBalancer'> = (state, input) => {
  const { LoadBalancerName: name = '', Scheme = 'internet-facing', Subnets = [] } = input;
  checkName(name);
  ensure(!/^internal-/i.test(name), INVALID, "A load balancer's name cannot start 'internal-'");
  ensure(/^(internal|internet-facing)$/.test(Scheme), 'InvalidScheme', `'${Scheme}' is no scheme`);
  ensure(Subnets.length && !input.AvailabilityZones?.length, INVALID, 'Give subnets, and no zones');
  const tags = withTags(state, [], input.Tags);
  const listeners = withListeners(state, [], input.Listeners);
  const place = subnetFields(state, Subnets);
  const groupIds = input.SecurityGroups?.length
    ? input.SecurityGroups
    : state.groups.by('name', `${place.VPCId} default`).flatMap(({ GroupId }) => GroupId ?? []);
  const settings = {
    LoadBalancerName: name,
    Scheme,
    ListenerDescriptions: listeners,
    ...place,
    ...securityFields(state, place.VPCId, groupIds),
  };

  const key = name.toLowerCase();
  const existing = state.classics.get(key);
  if (existing) {
    ensure(
      sameValue(settingsOf(existing.shape, existing.tags), settingsOf(settings, tags)),
      'DuplicateLoadBalancerName',
      `A load balancer with the name '${name}' exists, but with different settings`,
    );
    return { DNSName: existing.shape.DNSName };
  }
  checkNewSubnets(state, place.Subnets ?? []);
  const limit = state.quotas.classicLoadBalancers;
  checkQuota(state.classics.size, limit, 'TooManyLoadBalancers', 'Classic Load Balancers');

  const policies = withDefaultPolicy([], listeners);
  const shape = {
    ...settings,
    ...hostnameFields(state, name, Scheme === 'internal'),
    ...policyFields(policies),
    BackendServerDescriptions: [],
    Instances: [],
    HealthCheck: {
      Target: `TCP:${listeners[0]?.Listener?.InstancePort}`,
      Interval: 30,
      Timeout: 5,
      UnhealthyThreshold: 2,
      HealthyThreshold: 10,
    },
    CreatedTime: new Date(state.time.now),
  };
  const arn = state.arn('elasticloadbalancing', `loadbalancer/${name}`);
  const attributes = DEFAULT_ATTRIBUTES;
  state.classics.put(key, { key, arn, shape, tags, attributes, policies, registrations: [] });
  syncClassicInterfaces(state, shape);
  return { DNSName: shape.DNSName };
};

export const DeleteLoadBalancer: Classic<'DeleteLoadBalancer'> = (state, input) => {
  checkName(input.LoadBalancerName);
  const row = state.classics.get(input.LoadBalancerName?.toLowerCase());
  if (!row) return {};
  state.classics.delete(row.key);
  syncClassicInterfaces(state, { ...row.shape, Subnets: [] });
  return {};
};

export const DescribeLoadBalancers: Classic<'DescribeLoadBalancers'> = (state, input) => {
  const { LoadBalancerNames: names = [] } = input;
  checkSelectors(names);
  const named = new Set(names.map((LoadBalancerName) => classicOf(state, { LoadBalancerName })));
  const rows = named.size > 0 ? [...named] : (after: string) => state.classics.scan([], after);
  const [found, NextMarker] = elbPage(state, rows, ({ key }) => key, input);
  return { LoadBalancerDescriptions: found.map(({ shape }) => shape), NextMarker };
};
