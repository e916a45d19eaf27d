/** Between the Classic ELB API's shapes and ours. */
import type * as elb from '@aws-sdk/client-elastic-load-balancing';
import type { ObservedClassic, ObservedLoadBalancer } from '../../model/observed.js';
import type { Attributes, ClassicListener, Scheme, Tags } from '../../model/spec.js';

// cloud-provider-aws's names, so that an adopted load balancer needs no change.
export const PROXY_POLICY = 'k8s-proxyprotocol-enabled';
export const TLS_POLICY_PREFIX = 'k8s-SSLNegotiationPolicy-';

/** A listener has one negotiation policy. Any other, such as stickiness, is not Fairlead's. */
const isNegotiationPolicy = (name: string): boolean =>
  /SSLNegotiation|^ELBS(ecurityPolicy|ample)/.test(name);

export function toListener(listener: ClassicListener): elb.Listener {
  return {
    Protocol: listener.protocol,
    LoadBalancerPort: listener.port,
    InstanceProtocol: listener.instanceProtocol,
    InstancePort: listener.instancePort,
    SSLCertificateId: listener.certificate,
  };
}

/** A Classic ELB has no ARN. Its hostname is its ID: a later ELB of the same name gets another. */
export function classicBalancer(
  known: Pick<
    ObservedLoadBalancer,
    'name' | 'hostname' | 'scheme' | 'subnets' | 'securityGroups' | 'tags'
  >,
): ObservedLoadBalancer {
  const hostname = known.hostname.toLowerCase();
  const fixed = { state: 'active', ipAddressType: 'ipv4', ipv6SourceNat: false };
  return { ...known, ...fixed, arn: hostname, hostname, attributes: {}, options: {} };
}

export function fromDescription(
  found: elb.LoadBalancerDescription,
  tags: Tags,
): ObservedLoadBalancer {
  return classicBalancer({
    name: found.LoadBalancerName ?? '',
    hostname: found.DNSName ?? '',
    scheme: (found.Scheme ?? 'internet-facing') as Scheme,
    // AWS lists zones apart from subnets and in another order, so `fillZones` looks them up.
    subnets: (found.Subnets ?? []).map((subnetId) => ({ subnetId, zone: '' })),
    securityGroups: found.SecurityGroups ?? [],
    tags,
  });
}

export function classicPartOf(found: elb.LoadBalancerDescription): ObservedClassic {
  const { HealthCheck: check, BackendServerDescriptions: backends = [] } = found;
  return {
    listeners: (found.ListenerDescriptions ?? []).map(
      ({ Listener: listener, PolicyNames = [] }) => ({
        port: listener?.LoadBalancerPort ?? 0,
        protocol: listener?.Protocol?.toUpperCase() as ClassicListener['protocol'],
        instancePort: listener?.InstancePort ?? 0,
        instanceProtocol: listener?.InstanceProtocol?.toUpperCase() as ClassicListener['protocol'],
        certificate: listener?.SSLCertificateId || undefined,
        policy: PolicyNames.find((name) => name.startsWith(TLS_POLICY_PREFIX))?.slice(
          TLS_POLICY_PREFIX.length,
        ),
        otherPolicies: PolicyNames.filter((name) => !isNegotiationPolicy(name)),
      }),
    ),
    healthCheck: check && {
      target: check.Target ?? '',
      intervalSeconds: check.Interval ?? 0,
      timeoutSeconds: check.Timeout ?? 0,
      healthyThreshold: check.HealthyThreshold ?? 0,
      unhealthyThreshold: check.UnhealthyThreshold ?? 0,
    },
    proxyPorts: backends
      .filter(({ PolicyNames }) => PolicyNames?.includes(PROXY_POLICY))
      .map(({ InstancePort }) => InstancePort ?? 0),
    backendPolicies: Object.fromEntries(
      backends.map(({ InstancePort, PolicyNames = [] }) => [
        InstancePort,
        PolicyNames.filter((name) => name !== PROXY_POLICY),
      ]),
    ),
    targets: (found.Instances ?? []).map(({ InstanceId }) => ({ id: InstanceId ?? '', port: 0 })),
    changedAt: {},
  };
}

export function fromAttributes(found: elb.LoadBalancerAttributes = {}): Attributes {
  const values = {
    'cross_zone.enabled': found.CrossZoneLoadBalancing?.Enabled,
    'access_log.enabled': found.AccessLog?.Enabled,
    'access_log.bucket': found.AccessLog?.S3BucketName,
    'access_log.prefix': found.AccessLog?.S3BucketPrefix,
    'access_log.interval': found.AccessLog?.EmitInterval,
    'connection_draining.enabled': found.ConnectionDraining?.Enabled,
    'connection_draining.timeout': found.ConnectionDraining?.Timeout,
    idle_timeout: found.ConnectionSettings?.IdleTimeout,
  };
  return Object.fromEntries(
    Object.entries(values).map(([key, value]) => [key, String(value ?? '')]),
  );
}

/** AWS replaces each attribute structure whole, so `present` fills in what `values` omits. */
export function toAttributes(values: Attributes, present: Attributes): elb.LoadBalancerAttributes {
  const all = { ...present, ...values };
  const touches = (group: string): boolean =>
    Object.keys(values).some((key) => key.startsWith(group));
  const on = (group: string): boolean => all[`${group}.enabled`] === 'true';
  const number = (key: string): number | undefined => Number(all[key]) || undefined;
  const logging = on('access_log') && {
    S3BucketName: all['access_log.bucket'],
    S3BucketPrefix: all['access_log.prefix'],
    EmitInterval: number('access_log.interval'),
  };
  return {
    ...(touches('cross_zone') && { CrossZoneLoadBalancing: { Enabled: on('cross_zone') } }),
    ...(touches('access_log') && { AccessLog: { Enabled: on('access_log'), ...logging } }),
    ...(touches('connection_draining') && {
      ConnectionDraining: {
        Enabled: on('connection_draining'),
        Timeout: number('connection_draining.timeout'),
      },
    }),
    ...(touches('idle_timeout') && { ConnectionSettings: { IdleTimeout: number('idle_timeout') } }),
  };
}
