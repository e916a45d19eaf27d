export interface PathQuery {
  /** Its hostname or ARN. */
  loadBalancer: string;
  port: number;
  protocol: 'tcp' | 'udp';
  /** The client's IP address, as the load balancer sees it. */
  client: string;
  /**
   * - `observed` (the default): what AWS does now, which for an NLB is to fail open.
   * - `required`: only a target that AWS reports healthy counts.
   * - `configuration`: provisioning and reported health are ignored. A target is taken to be
   *   healthy if the rules let its health check through.
   */
  health?: 'observed' | 'required' | 'configuration';
}

export type HopName =
  | 'load balancer'
  | 'scheme'
  | 'load balancer ingress'
  | 'listener'
  | 'target group'
  | 'targets'
  | 'load balancer egress'
  | 'target ingress'
  | 'health check';

export interface Hop {
  name: HopName;
  ok: boolean;
  detail: string;
  remedy?: string;
}

export interface TargetVerdict {
  id: string;
  port: number;
  zone?: string;
  /** As AWS reports it. */
  state?: string;
  /** Whether this client's traffic can arrive here. */
  reachable: boolean;
  /** What is wrong between the load balancer and this target. */
  problems: Hop[];
}

export interface PathResult {
  /**
   * Whether the client reaches at least one target. If only some of a listener's weighted target
   * groups can be reached, this is true and the hop `target group` is broken.
   */
  reachable: boolean;
  /** No target is healthy, so an NLB tries all: a path can be reachable with that hop broken. */
  failOpen: boolean;
  /** In order. They end early only where there is nothing left to follow. */
  hops: Hop[];
  targets: TargetVerdict[];
}
