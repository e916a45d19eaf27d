import type * as sdk from '@aws-sdk/client-elastic-load-balancing-v2';
import { attributeOf } from '../../../aws/path/picture.js';
import { sameValue } from '../../../messages/hash.js';
import { ensure, refuse } from '../errors.js';
import type { Elb } from '../operation.js';
import { elbPage } from '../paging.js';
import type { State } from '../state.js';
import { unlessEmpty } from '../values.js';
import { attributesFor, loadBalancerSchema } from './attributes.js';
import { checkFamilies } from './families.js';
import { removeListener } from './listeners.js';
import {
  checkArn,
  checkChoice,
  checkName,
  checkQuota,
  checkSelectors,
  INVALID,
  loadBalancerOf,
} from './lookup.js';
import { checkNewPlace, mappingOf, placesOf, syncInterfaces, zoneOf } from './placement.js';
import { checkGroups } from './reconfigure.js';
import { withTags } from './tags.js';

function settingsOf(shape: sdk.LoadBalancer) {
  const { Type, Scheme, IpAddressType, EnablePrefixForIpv6SourceNat } = shape;
  const mappings = (shape.AvailabilityZones ?? []).map((zone) => JSON.stringify(mappingOf(zone)));
  const groups = shape.SecurityGroups?.toSorted();
  return [Type, Scheme, IpAddressType, EnablePrefixForIpv6SourceNat, groups, mappings.sort()];
}

function identityOf(state: State, { LoadBalancerName: name, Type, Scheme }: sdk.LoadBalancer) {
  const suffix = state.newSuffix();
  const kind = Type === 'network' ? 'net' : 'app';
  const prefix = Scheme === 'internal' ? 'internal-' : '';
  return {
    LoadBalancerArn: state.arn('elasticloadbalancing', `loadbalancer/${kind}/${name}/${suffix}`),
    DNSName:
      Type === 'network'
        ? `${name}-${suffix}.elb.${state.region}.amazonaws.com`
        : `${prefix}${name}-${suffix}.${state.region}.elb.amazonaws.com`,
    CanonicalHostedZoneId: 'Z26RNL4JYFTOTI',
    CreatedTime: new Date(state.time.now),
  };
}

export const CreateLoadBalancer: Elb<'CreateLoadBalancer'> = (state, input) => {
  const { Name = '', Type = 'application', Scheme = 'internet-facing' } = input;
  checkName(Name);
  ensure(!/^internal-/i.test(Name), INVALID, "A load balancer's name cannot start 'internal-'");
  checkChoice('Type', Type, ['network', 'application']);
  checkChoice('Scheme', Scheme, ['internet-facing', 'internal']);
  const tags = withTags(state, [], input.Tags);
  const places = placesOf(state, input);
  ensure(Type === 'network' || places.length > 1, INVALID, 'Give subnets in at least two zones');
  const settings: sdk.LoadBalancer = {
    LoadBalancerName: Name,
    Type,
    Scheme,
    VpcId: places[0]?.subnet.VpcId,
    SecurityGroups: unlessEmpty([...new Set(input.SecurityGroups)]),
    IpAddressType: input.IpAddressType ?? 'ipv4',
    EnablePrefixForIpv6SourceNat: input.EnablePrefixForIpv6SourceNat ?? 'off',
  };
  settings.AvailabilityZones = places.map((place) => zoneOf(state, settings, place));
  checkGroups(state, settings);
  checkFamilies(state, settings);

  // Tags are neither compared nor applied, so the caller may be handed someone else's.
  const [existing] = state.loadBalancers.by('name', Name.toLowerCase());
  if (existing) {
    ensure(
      sameValue(settingsOf(existing.shape), settingsOf(settings)),
      'DuplicateLoadBalancerName',
      `A load balancer with the name '${Name}' exists, but with different settings`,
    );
    return { LoadBalancers: [existing.shape] };
  }
  for (const place of places) checkNewPlace(state, settings, place);
  const limit = state.quotas.loadBalancers;
  checkQuota(
    state.loadBalancers.count('type', Type),
    limit,
    'TooManyLoadBalancers',
    'load balancers',
  );

  const identity = identityOf(state, settings);
  const arn = identity.LoadBalancerArn;
  const shape: sdk.LoadBalancer = { ...identity, ...settings, State: { Code: 'provisioning' } };
  const activeAt = state.time.now + state.time.delays.provisioningMs;
  const attributes = attributesFor(loadBalancerSchema(shape));
  state.loadBalancers.put(arn, { arn, shape, tags, attributes, activeAt });
  syncInterfaces(state, shape);
  state.time.schedule(activeAt, () => {
    const present = state.loadBalancers.get(arn)?.shape;
    if (present?.State?.Code !== 'provisioning') return;
    // As a write, so that quick provisioning does not cut the read lag short.
    state.time.as('write', () =>
      state.loadBalancers.update(arn, { shape: { ...present, State: { Code: 'active' } } }),
    );
  });
  return { LoadBalancers: [shape] };
};

export const DeleteLoadBalancer: Elb<'DeleteLoadBalancer'> = (state, { LoadBalancerArn: arn }) => {
  checkArn(state, 'loadbalancer', arn);
  const row = state.loadBalancers.get(arn);
  if (!row) return {};
  ensure(
    attributeOf({ Attributes: row.attributes }, 'deletion_protection.enabled') !== 'true',
    'OperationNotPermitted',
    `Load balancer '${arn}' cannot be deleted because deletion protection is enabled`,
  );
  ensure(
    state.endpointServices.by('loadBalancer', arn).length === 0,
    'ResourceInUse',
    `Load balancer '${arn}' cannot be deleted because it is currently associated with another service`,
  );
  for (const listener of state.listeners.by('loadBalancer', arn)) removeListener(state, listener);
  state.loadBalancers.delete(arn);
  syncInterfaces(state, { ...row.shape, AvailabilityZones: [] });
  return {};
};

export const DescribeLoadBalancers: Elb<'DescribeLoadBalancers'> = (state, input) => {
  const { LoadBalancerArns = [], Names = [] } = input;
  checkSelectors(LoadBalancerArns, Names);
  const named = new Set([
    ...LoadBalancerArns.map((arn) => loadBalancerOf(state, arn)),
    ...Names.map((name) => {
      checkName(name);
      const [row] = state.loadBalancers.visibleBy('name', name.toLowerCase());
      return row ?? refuse('LoadBalancerNotFound', `Load balancer '${name}' not found`);
    }),
  ]);
  const rows = named.size > 0 ? [...named] : (after: string) => state.loadBalancers.scan([], after);
  const [found, NextMarker] = elbPage(state, rows, ({ arn }) => arn, input);
  return { LoadBalancers: found.map(({ shape }) => shape), NextMarker };
};
