import { HEALTH } from '../annotations/table.js';
import { didYouMean, quote } from '../findings.js';
import type { HealthCheck } from '../spec.js';
import { type Context, hasCcmDefaults } from './context.js';
import { describePorts, findPort, type Port, type TargetType, targetPortOf } from './ports.js';

export const KUBE_PROXY_PORT = 10256;

export interface Backend {
  port: Port;
  /** Every port of the Service. */
  ports: Port[];
  targetType: TargetType;
  proxyProtocol: boolean;
}

type Probe = Pick<HealthCheck, 'protocol' | 'port'> & { path: string };

export function isLocal({ service }: Context, targetType: TargetType): boolean {
  return targetType === 'instance' && service.externalTrafficPolicy === 'Local';
}

export function buildHealthCheck(context: Context, backend: Backend): HealthCheck {
  const { annotations, profile } = context;
  const local = isLocal(context, backend.targetType);
  const { protocol, port, path } = probeOf(context, backend);
  const ccm = hasCcmDefaults(profile);
  const intervalSeconds = annotations.get(HEALTH.interval) ?? (ccm && !local ? 30 : 10);
  const usualTimeout = local || (ccm && protocol === 'HTTP') ? 6 : 10;
  const timeoutSeconds = annotations.get(HEALTH.timeout) ?? Math.min(usualTimeout, intervalSeconds);
  if (timeoutSeconds > intervalSeconds && !annotations.isInvalid(HEALTH.interval)) {
    const message = `${timeoutSeconds} seconds is longer than the interval of ${intervalSeconds}. Shorten it, or raise aws-load-balancer-healthcheck-interval.`;
    annotations.error(HEALTH.timeout, 'InvalidHealthCheck', message);
  }
  const successCodes = annotations.get(HEALTH.successCodes) ?? '200-399';
  return {
    protocol,
    port,
    ...(protocol !== 'TCP' && { path, successCodes }),
    intervalSeconds,
    timeoutSeconds,
    healthyThreshold: annotations.get(HEALTH.healthyThreshold) ?? (local ? 2 : 3),
    unhealthyThreshold: annotations.get(HEALTH.unhealthyThreshold) ?? (local ? 2 : 3),
  };
}

function probeOf(context: Context, backend: Backend): Probe {
  const { annotations, service, settings, profile } = context;
  const onNodes = backend.targetType === 'instance';
  const local = isLocal(context, backend.targetType);
  if (onNodes && !local && hasCcmDefaults(profile) && settings.sharedHealthProbe) {
    for (const annotation of [HEALTH.protocol, HEALTH.port, HEALTH.path]) {
      annotations.noEffect(annotation, "while the cluster's shared health probe is on.");
    }
    return { protocol: 'HTTP', ...settings.sharedHealthProbe };
  }
  const usual: Probe = local
    ? { protocol: 'HTTP', port: service.healthCheckNodePort ?? 0, path: '/healthz' }
    : { protocol: 'TCP', port: 'traffic-port', path: '/' };
  const asked = askedPort(context, backend);
  const probe = {
    protocol: askedProtocol(context) ?? usual.protocol,
    port: asked ?? usual.port,
    path: annotations.get(HEALTH.path) ?? usual.path,
  };
  if (backend.port.protocol !== 'UDP' || asked !== undefined || local) return probe;

  // No check speaks UDP, so one aimed at the traffic port would never pass.
  if (!onNodes) return { ...probe, port: tcpPortOfPods(backend) ?? probe.port };
  // kube-proxy accepts a connection that opens with a PROXY header, but not such a request.
  const protocol = backend.proxyProtocol ? 'TCP' : 'HTTP';
  return { protocol, port: KUBE_PROXY_PORT, path: '/healthz' };
}

function askedProtocol({ annotations }: Context): HealthCheck['protocol'] | undefined {
  const asked = annotations.get(HEALTH.protocol);
  if (asked !== 'SSL') return asked;
  const message = 'only a Classic load balancer checks with SSL. Use TCP, HTTP or HTTPS.';
  annotations.error(HEALTH.protocol, 'InvalidHealthCheck', message);
  return undefined;
}

function tcpPortOfPods({ port, ports }: Backend): number | undefined {
  const open = ports
    .filter(({ protocol }) => protocol !== 'UDP')
    .flatMap(({ entry }) => targetPortOf(entry, 'ip') ?? []);
  return open.find((number) => number === targetPortOf(port.entry, 'ip')) ?? open[0];
}

export function askedPort(
  { annotations }: Context,
  backend: Backend,
): HealthCheck['port'] | undefined {
  const asked = annotations.get(HEALTH.port);
  if (typeof asked !== 'string' || asked === 'traffic-port') return asked;
  const { ports, targetType } = backend;
  const refuse = (message: string): undefined => {
    annotations.error(HEALTH.port, 'InvalidHealthCheck', message);
  };
  const named = findPort(ports, asked);
  if (!named) {
    const hint = didYouMean(asked, ['traffic-port', ...ports.flatMap(({ names }) => names)]);
    return refuse(
      `${quote(asked)} is not the name of a port of this Service.${hint} Its ports are ${describePorts(ports)}.`,
    );
  }
  const number = targetPortOf(named.entry, targetType);
  if (number !== undefined || targetType === 'instance') return number ?? 0;
  if (named === backend.port) return 'traffic-port';
  return refuse(
    `the port ${quote(asked)} has a named targetPort, which can differ from pod to pod. Give the pods' port number.`,
  );
}
