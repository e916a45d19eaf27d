/** A Classic ELB, as cloud-provider-aws would make it. */
import { ALIBABA, CLASSIC, GENERAL, LISTENERS, SECURITY, TARGETS } from '../annotations/table.js';
import { CLASSIC_KEYS } from '../attributes.js';
import { quote } from '../findings.js';
import { standInListeners } from '../infer.js';
import type { Attributes, ClassicListener, Security } from '../spec.js';
import { classicHealthCheck } from './classic-health.js';
import type { Context, Shape } from './context.js';
import { buildNetwork, type Network } from './network.js';
import { buildPorts, type Port } from './ports.js';
import { managedRules } from './rules.js';
import { MOST_GROUPS, type Traffic, warnOfUnenforcedSources } from './security.js';
import { readSources } from './sources.js';
import { buildTls } from './tls.js';

type Protocols = [ClassicListener['protocol'], ClassicListener['instanceProtocol']];

/** The client's side and the node's, by `backend-protocol`. */
const WITH_TLS = new Map<string, Protocols>([
  ['tcp', ['SSL', 'TCP']],
  ['ssl', ['SSL', 'SSL']],
  ['http', ['HTTPS', 'HTTP']],
  ['https', ['HTTPS', 'HTTPS']],
]);

const NLB_POLICY = /-(TLS13|FS|Ext)-/i;

export function buildClassic(context: Context): Shape {
  const { annotations } = context;
  const type = annotations.get(GENERAL.type);
  if (type === 'nlb' || type === 'nlb-ip') {
    annotations.noEffect(GENERAL.type, 'while the Service has a Classic load balancer.');
  }
  const network = classicNetwork(context);
  const ports = buildPorts(context, 'instance');
  const classicListeners = buildListeners(context, ports);
  const healthCheck = classicHealthCheck(context, ports);
  const proxyProtocol = annotations.get(TARGETS.proxyProtocol) ?? false;
  const classic = { listeners: classicListeners, healthCheck, proxyProtocol };
  const inForce = context.applied?.classic ?? classic;
  if (
    inForce.proxyProtocol &&
    inForce.listeners.some(({ protocol }) => protocol.startsWith('HTTP'))
  ) {
    const message =
      'PROXY protocol is meant for TCP and SSL listeners. HTTP and HTTPS listeners pass the client in X-Forwarded-For, so remove this, or set aws-load-balancer-backend-protocol to tcp.';
    annotations.warn(TARGETS.proxyProtocol, 'ProxyProtocolOnHttp', message);
  }
  const listeners = standInListeners(classic, context.service.ports);
  const traffic: Traffic = { ...network, listeners, targetType: 'instance' };
  return {
    classic,
    ...traffic,
    security: classicSecurity(context, traffic),
    attributes: classicAttributes(context),
  };
}

function classicNetwork(context: Context): Network {
  const { annotations } = context;
  const built = buildNetwork(context);
  const { subnets, allocationIds, privateIpv4Addresses } = built.network;
  if (allocationIds ?? privateIpv4Addresses) {
    const message = 'its addresses have no effect on a Classic load balancer.';
    annotations.warn(ALIBABA.zoneMaps, 'NoEffect', message);
  }
  return { ...built, network: subnets ? { subnets } : {} };
}

function buildListeners(context: Context, ports: Port[]): ClassicListener[] {
  const { annotations } = context;
  const tls = buildTls(context, ports);
  const [certificate] = tls.listener.certificates;
  const policy = annotations.get(LISTENERS.tlsPolicy);
  if (policy && NLB_POLICY.test(policy)) {
    const message = `a Classic load balancer does not offer ${quote(policy)}. Use ELBSecurityPolicy-TLS-1-2-2017-01, or set aws-load-balancer-type to nlb.`;
    annotations.error(LISTENERS.tlsPolicy, 'InvalidTls', message);
  }
  const backend = annotations.get(LISTENERS.backendProtocol) ?? 'tcp';
  const withTls = WITH_TLS.get(backend);
  if (!withTls) {
    const message = `${quote(backend)} is not one of tcp, ssl, http and https. Use one of those.`;
    if (tls.ports.size > 0) annotations.error(LISTENERS.backendProtocol, 'InvalidTls', message);
    else
      annotations.warn(LISTENERS.backendProtocol, 'NoEffect', `${message} Until then it is tcp.`);
  }
  const plain: Protocols = backend === 'http' ? ['HTTP', 'HTTP'] : ['TCP', 'TCP'];
  return ports.map((port) => {
    const secure = tls.ports.has(port) ? withTls : undefined;
    const [protocol, instanceProtocol] = secure ?? plain;
    return {
      port: port.number,
      protocol,
      instancePort: port.entry.nodePort ?? 0,
      instanceProtocol,
      ...(secure && { certificate, ...(policy && { policy }) }),
    };
  });
}

function classicSecurity(context: Context, traffic: Traffic): Security {
  const { annotations, settings } = context;
  const sources = readSources(context, traffic);
  const extras = annotations.get(CLASSIC.extraGroups) ?? [];
  const own =
    annotations.get(SECURITY.groups) ??
    (settings.elbSecurityGroup ? [settings.elbSecurityGroup] : undefined);
  const groups = [...new Set([...(own ?? []), ...extras])];
  if (groups.length + (own ? 0 : 2) > MOST_GROUPS) {
    const ours = own ? '' : ", and its own and the cluster's backend group are two";
    const message = `${groups.length} groups are too many: a Classic load balancer takes ${MOST_GROUPS}${ours}. List fewer.`;
    const subject = extras.length > 0 ? CLASSIC.extraGroups : SECURITY.groups;
    annotations.error(subject, 'InvalidSecurityGroups', message);
  }
  if (!own) {
    const rules = managedRules(context, traffic, sources);
    return { mode: 'managed', rules, ...(extras.length > 0 && { extraGroups: extras }) };
  }
  annotations.noEffect(SECURITY.pathMtu, 'without a managed security group.');
  warnOfUnenforcedSources(context, sources);
  return { mode: 'supplied', groups, targetsAdmit: 'first' };
}

function classicAttributes({ annotations }: Context): Attributes {
  const logs = annotations.get(GENERAL.accessLogs);
  const drains = annotations.get(CLASSIC.draining);
  if (logs && !annotations.has(GENERAL.accessLogBucket)) {
    const message = `access logs need a bucket. Set ${annotations.label(GENERAL.accessLogBucket)}.`;
    annotations.error(GENERAL.accessLogs, 'InvalidAttributes', message);
  }
  if (!annotations.has(GENERAL.accessLogs)) {
    for (const annotation of [GENERAL.accessLogBucket, CLASSIC.emitInterval]) {
      annotations.noEffect(annotation, 'until access-log-enabled is "true".');
    }
  }
  if (!annotations.has(CLASSIC.draining)) {
    annotations.noEffect(CLASSIC.drainingTimeout, 'until connection-draining-enabled is "true".');
  }
  const asked = {
    [CLASSIC_KEYS.crossZone]: annotations.get(GENERAL.crossZone),
    [CLASSIC_KEYS.accessLog]: logs,
    ...(logs && {
      [CLASSIC_KEYS.bucket]: annotations.get(GENERAL.accessLogBucket),
      [CLASSIC_KEYS.prefix]: annotations.get(GENERAL.accessLogPrefix),
      [CLASSIC_KEYS.interval]: annotations.get(CLASSIC.emitInterval),
    }),
    [CLASSIC_KEYS.draining]: drains,
    ...(drains && { [CLASSIC_KEYS.drainingTimeout]: annotations.get(CLASSIC.drainingTimeout) }),
    [CLASSIC_KEYS.idleTimeout]: annotations.get(CLASSIC.idleTimeout),
  };
  return Object.fromEntries(
    Object.entries(asked).flatMap(([key, value]) =>
      value === undefined ? [] : [[key, `${value}`]],
    ),
  );
}
