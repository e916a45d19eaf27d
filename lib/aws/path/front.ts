import type { Listener } from '@aws-sdk/client-elastic-load-balancing-v2';
import { asLoadBalancer, asTargetGroup } from './classic.js';
import { indexer } from './indexed.js';
import type { Network } from './network.js';
import {
  forwardedTargetGroups,
  nameKey,
  nameKeys,
  type Picture,
  type PicturedClassic,
  type PicturedLoadBalancer,
  type PicturedTargetGroup,
} from './picture.js';

export interface Entrance {
  protocol?: string;
  port?: number;
  /** The target groups with a weight above 0. */
  targetGroups(): PicturedTargetGroup[];
}

/** A load balancer of either kind, with its listeners. */
export interface Front {
  loadBalancer: PicturedLoadBalancer;
  listeners: Entrance[];
  /** Whether it tries every target when none is healthy. */
  failsOpen: boolean;
}

const balancersByName = indexer<PicturedLoadBalancer>(nameKeys);
const classicsByName = indexer<PicturedClassic>(nameKeys);
const listenersByOwner = indexer((listener: Listener) => [listener.LoadBalancerArn]);
const targetGroupsByArn = indexer((group: PicturedTargetGroup) => [group.TargetGroupArn]);

function networkFront(picture: Picture, key: string): Front | undefined {
  const [loadBalancer] = balancersByName(picture.loadBalancers)(key);
  if (!loadBalancer) return undefined;
  const listeners = listenersByOwner(picture.listeners)(loadBalancer.LoadBalancerArn).map(
    (listener) => ({
      protocol: listener.Protocol,
      port: listener.Port,
      targetGroups: () =>
        forwardedTargetGroups(listener).flatMap(targetGroupsByArn(picture.targetGroups)),
    }),
  );
  return { loadBalancer, listeners, failsOpen: true };
}

function classicFront(picture: Picture, network: Network, key: string): Front | undefined {
  const [classic] = classicsByName(picture.classicLoadBalancers)(key);
  if (!classic) return undefined;
  return {
    loadBalancer: asLoadBalancer(network, classic, classic.Attributes),
    listeners: (classic.ListenerDescriptions ?? []).map(({ Listener }) => ({
      protocol: Listener?.Protocol,
      port: Listener?.LoadBalancerPort,
      targetGroups: () => [asTargetGroup(classic, Listener)],
    })),
    failsOpen: false,
  };
}

export function frontOf(picture: Picture, network: Network, hostnameOrArn: string) {
  const key = nameKey(hostnameOrArn);
  return networkFront(picture, key) ?? classicFront(picture, network, key);
}
