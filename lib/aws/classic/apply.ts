import * as elb from '@aws-sdk/client-elastic-load-balancing';
import { markStale } from '../../lifecycle/freshness.js';
import { type ObservedClassic, type Target, without } from '../../model/observed.js';
import type { Tags } from '../../model/spec.js';
import type { Step } from '../../plan/steps.js';
import { securityGroupIds } from '../apply/balancer.js';
import type { Apply } from '../apply/context.js';
import { type Applier, loadBalancerOf, present, recordDeleted } from '../apply/context.js';
import { retagged, writeAttributeStep } from '../apply/settings.js';
import { syncTargets } from '../apply/targets.js';
import type { Cloud } from '../cloud.js';
import { unless } from '../errors.js';
import { tagsDisagree } from '../refusal.js';
import { createOnRecord, findResource, recordSighting } from '../resources.js';
import { toPairs } from '../shapes.js';
import { readClassic, readClassicAttributes } from './read.js';
import {
  classicBalancer,
  PROXY_POLICY,
  TLS_POLICY_PREFIX,
  toAttributes,
  toListener,
} from './shapes.js';

export async function applyClassicStep(applier: Applier, step: Step): Promise<void> {
  if (step.do === 'createLoadBalancer') return create(applier, step);
  const { classic: client } = applier.cloud;
  const live = loadBalancerOf(applier);
  const observed = present(applier.stack.view.classic, 'the Classic ELB');
  const named = { LoadBalancerName: live.name };
  const change = (each: Step) => changeListeners(applier.cloud, live.name, observed, each);

  switch (step.do) {
    case 'deleteLoadBalancer':
      return remove(applier, live.name);
    case 'setSecurityGroups': {
      const SecurityGroups = securityGroupIds(applier, step.securityGroups);
      await client.send(
        new elb.ApplySecurityGroupsToLoadBalancerCommand({ ...named, SecurityGroups }),
      );
      live.securityGroups = SecurityGroups;
      return;
    }
    case 'attachSubnet':
      await client.send(
        new elb.AttachLoadBalancerToSubnetsCommand({ ...named, Subnets: [step.subnet.subnetId] }),
      );
      live.subnets.push(step.subnet);
      return;
    case 'detachSubnet':
      await client.send(
        new elb.DetachLoadBalancerFromSubnetsCommand({ ...named, Subnets: [step.subnet.subnetId] }),
      );
      live.subnets = without(live.subnets, [step.subnet], ({ subnetId }) => subnetId);
      return;
    case 'setClassicHealthCheck': {
      const check = step.healthCheck;
      const HealthCheck = {
        Target: check.target,
        Interval: check.intervalSeconds,
        Timeout: check.timeoutSeconds,
        HealthyThreshold: check.healthyThreshold,
        UnhealthyThreshold: check.unhealthyThreshold,
      };
      await client.send(new elb.ConfigureHealthCheckCommand({ ...named, HealthCheck }));
      observed.healthCheck = check;
      return;
    }
    case 'setTargets': {
      const input = (targets: Target[]) => ({
        ...named,
        Instances: targets.map(({ id }) => ({ InstanceId: id })),
      });
      return syncTargets(applier, observed, step, {
        register: (targets) =>
          client.send(new elb.RegisterInstancesWithLoadBalancerCommand(input(targets))),
        deregister: (targets) =>
          client.send(new elb.DeregisterInstancesFromLoadBalancerCommand(input(targets))),
      });
    }
    case 'setAttributes':
      return writeAttributeStep(applier, live.attributes, step, async () => {
        const LoadBalancerAttributes = toAttributes(
          step.values,
          await readClassicAttributes(applier.cloud, live.name),
        );
        if (Object.keys(LoadBalancerAttributes).length === 0) return;
        await client.send(
          new elb.ModifyLoadBalancerAttributesCommand({ ...named, LoadBalancerAttributes }),
        );
      });
    case 'setTags':
      await tagClassic(applier.cloud, live.name, step.add, step.remove);
      live.tags = retagged(live.tags, step);
      return;
    case 'tryClassicCertificate': {
      const { listener } = step;
      await change({ do: 'createClassicListener', listener });
      return change({ do: 'deleteListener', port: listener.port });
    }
    default:
      return change(step);
  }
}

export async function tagClassic(
  { classic }: Cloud,
  name: string,
  add: Tags,
  remove: string[] = [],
): Promise<void> {
  const LoadBalancerNames = [name];
  if (remove.length > 0) {
    await classic.send(
      new elb.RemoveTagsCommand({ LoadBalancerNames, Tags: remove.map((Key) => ({ Key })) }),
    );
  }
  if (Object.keys(add).length > 0)
    await classic.send(new elb.AddTagsCommand({ LoadBalancerNames, Tags: toPairs(add) }));
}

const create: Apply<'createLoadBalancer'> = async (applier, step) => {
  const { name, securityGroups, tags } = step;
  const { cloud, stack } = applier;
  const { spec, placement } = stack.blueprint;
  const listeners = step.listeners ?? spec.classic?.listeners ?? [];
  const subnets = placement.subnets.map(({ subnetId, zone }) => ({ subnetId, zone }));
  const groups = securityGroupIds(applier, securityGroups);
  const command = new elb.CreateLoadBalancerCommand({
    LoadBalancerName: name,
    Scheme: spec.scheme === 'internal' ? 'internal' : undefined,
    Listeners: listeners.map(toListener),
    Subnets: subnets.map(({ subnetId }) => subnetId),
    SecurityGroups: groups,
    Tags: toPairs(tags),
  });
  const intent = { kind: 'loadBalancer', name, classic: true } as const;
  const { id } = await createOnRecord(applier, stack, intent, async () => ({
    id: ((await cloud.classic.send(command)).DNSName ?? '').toLowerCase(),
  }));
  const known = { name, hostname: id, scheme: spec.scheme, subnets, securityGroups: groups, tags };
  stack.view.loadBalancer = classicBalancer(known);
  stack.view.classic = {
    listeners: listeners.map((listener) => ({ ...listener, policy: undefined, otherPolicies: [] })),
    proxyPorts: [],
    backendPolicies: {},
    targets: [],
    changedAt: {},
  };
};

/** The API deletes by name alone, so the tags of the ELB with that name are checked first. */
async function remove(applier: Applier, name: string): Promise<void> {
  const { cloud, stack } = applier;
  const resource = present(findResource(stack, 'loadBalancer', name), name);
  const found = (await readClassic(cloud, name))?.loadBalancer;
  const sighting = found && { id: found.arn, tags: found.tags };
  const ownership = recordSighting(applier, stack, resource, sighting, applier.ownerTags);
  if (ownership === 'disowned') throw tagsDisagree([name]);
  if (ownership === 'ours')
    await cloud.classic.send(new elb.DeleteLoadBalancerCommand({ LoadBalancerName: name }));
  // An ELB that is too new to show in a read stays on record as an open intent.
  else markStale(stack);
  recordDeleted(applier, 'loadBalancer', name);
  Object.assign(stack.view, { loadBalancer: undefined, classic: undefined });
}

async function changeListeners(
  { classic: client }: Cloud,
  LoadBalancerName: string,
  observed: ObservedClassic,
  step: Step,
): Promise<void> {
  const listenerOn = (port: number) =>
    present(
      observed.listeners.find((each) => each.port === port),
      `listener ${port}`,
    );
  const ensurePolicy = (policy: Omit<elb.CreateLoadBalancerPolicyInput, 'LoadBalancerName'>) => {
    const command = new elb.CreateLoadBalancerPolicyCommand({ LoadBalancerName, ...policy });
    return unless('duplicate', client.send(command));
  };

  switch (step.do) {
    case 'createClassicListener':
      await client.send(
        new elb.CreateLoadBalancerListenersCommand({
          LoadBalancerName,
          Listeners: [toListener(step.listener)],
        }),
      );
      observed.listeners.push({ ...step.listener, policy: undefined, otherPolicies: [] });
      return;
    case 'deleteListener':
      await client.send(
        new elb.DeleteLoadBalancerListenersCommand({
          LoadBalancerName,
          LoadBalancerPorts: [step.port],
        }),
      );
      observed.listeners = observed.listeners.filter(({ port }) => port !== step.port);
      return;
    case 'setClassicCertificate': {
      const input = {
        LoadBalancerName,
        LoadBalancerPort: step.port,
        SSLCertificateId: step.certificate,
      };
      await client.send(new elb.SetLoadBalancerListenerSSLCertificateCommand(input));
      listenerOn(step.port).certificate = step.certificate;
      return;
    }
    case 'setClassicPolicy': {
      const PolicyName = TLS_POLICY_PREFIX + step.policy;
      await ensurePolicy({
        PolicyName,
        PolicyTypeName: 'SSLNegotiationPolicyType',
        PolicyAttributes: [
          { AttributeName: 'Reference-Security-Policy', AttributeValue: step.policy },
        ],
      });
      const PolicyNames = [...listenerOn(step.port).otherPolicies, PolicyName];
      await client.send(
        new elb.SetLoadBalancerPoliciesOfListenerCommand({
          LoadBalancerName,
          LoadBalancerPort: step.port,
          PolicyNames,
        }),
      );
      listenerOn(step.port).policy = step.policy;
      return;
    }
    case 'setProxyProtocol': {
      const { instancePort: InstancePort, enabled } = step;
      if (enabled) {
        await ensurePolicy({
          PolicyName: PROXY_POLICY,
          PolicyTypeName: 'ProxyProtocolPolicyType',
          PolicyAttributes: [{ AttributeName: 'ProxyProtocol', AttributeValue: 'true' }],
        });
      }
      const PolicyNames = [
        ...(observed.backendPolicies[InstancePort] ?? []),
        ...(enabled ? [PROXY_POLICY] : []),
      ];
      await client.send(
        new elb.SetLoadBalancerPoliciesForBackendServerCommand({
          LoadBalancerName,
          InstancePort,
          PolicyNames,
        }),
      );
      observed.proxyPorts = [
        ...without(observed.proxyPorts, [InstancePort]),
        ...(enabled ? [InstancePort] : []),
      ];
      return;
    }
    default:
      throw new Error(`A Classic ELB has no step ${step.do}.`);
  }
}
