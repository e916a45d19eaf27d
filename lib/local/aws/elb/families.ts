import type { Listener, LoadBalancer } from '@aws-sdk/client-elastic-load-balancing-v2';
import { cidrOf } from '../ec2/interfaces.js';
import { ensure } from '../errors.js';
import { groupsOfListener, type State } from '../state.js';
import { carriesUdp, checkChoice, MISCONFIGURED } from './lookup.js';
import { subnetOf } from './placement.js';

/** Whether a load balancer's address families suit one of its listeners. */
export function checkListenerFamily(state: State, shape: LoadBalancer, listener: Listener): void {
  const dualstack = shape.IpAddressType === 'dualstack';
  const families = groupsOfListener({ shape: listener }).map(
    (arn) => state.targetGroups.get(arn)?.shape.IpAddressType,
  );
  ensure(
    dualstack || !families.includes('ipv6'),
    MISCONFIGURED,
    'An IPv6 target group needs a dualstack load balancer',
  );
  if (dualstack && carriesUdp(listener.Protocol)) {
    ensure(
      shape.EnablePrefixForIpv6SourceNat === 'on' && !families.includes('ipv4'),
      MISCONFIGURED,
      'UDP on a dualstack load balancer needs IPv6 source NAT prefixes and an IPv6 target group',
    );
  }
}

/** Whether a load balancer's address families suit its subnets and all its listeners. */
export function checkFamilies(state: State, shape: LoadBalancer): void {
  checkChoice('IpAddressType', shape.IpAddressType, ['ipv4', 'dualstack']);
  checkChoice('EnablePrefixForIpv6SourceNat', shape.EnablePrefixForIpv6SourceNat, ['on', 'off']);
  const dualstack = shape.IpAddressType === 'dualstack';
  ensure(
    dualstack || shape.EnablePrefixForIpv6SourceNat !== 'on',
    MISCONFIGURED,
    'IPv6 source NAT needs a dualstack load balancer',
  );
  for (const { SubnetId } of dualstack ? (shape.AvailabilityZones ?? []) : []) {
    ensure(
      cidrOf(subnetOf(state, SubnetId), 'ipv6'),
      'InvalidSubnet',
      `${SubnetId} has no IPv6 block, which dualstack needs`,
    );
  }
  for (const listener of state.listeners.by('loadBalancer', shape.LoadBalancerArn)) {
    checkListenerFamily(state, shape, listener.shape);
  }
}
