import { HEALTH, LISTENERS } from '../annotations/table.js';
import type { ClassicSpec, HealthTimings } from '../spec.js';
import type { Context } from './context.js';
import { askedPort, type Backend, isLocal } from './health.js';
import { warnOfHealthCheck } from './health-warnings.js';
import type { Port } from './ports.js';

const LONGEST_TIMEOUT = 60;
const LONGEST_TARGET = 1024;

/** A Classic ELB has one check for all its listeners. */
export function classicHealthCheck(context: Context, ports: Port[]): ClassicSpec['healthCheck'] {
  const { annotations, service, settings } = context;
  const timings = timingsOf(context);
  const first = service.ports.flatMap((entry) => ports.filter((port) => port.entry === entry))[0];
  if (!first) return { target: '', ...timings };

  const backend: Backend = { port: first, ports, targetType: 'instance', proxyProtocol: false };
  const kubeProxy = isLocal(context, 'instance')
    ? { port: service.healthCheckNodePort ?? 0, path: '/healthz' }
    : settings.sharedHealthProbe;
  const encrypted = ['ssl', 'https'].includes(annotations.get(LISTENERS.backendProtocol) ?? '');
  const usual = encrypted ? 'SSL' : 'TCP';
  const protocol = annotations.get(HEALTH.protocol) ?? (kubeProxy ? 'HTTP' : usual);
  const asked = askedPort(context, backend) ?? kubeProxy?.port ?? 'traffic-port';
  const port = asked === 'traffic-port' ? (first.entry.nodePort ?? 0) : asked;
  const requests = protocol.startsWith('HTTP');
  const path = requests ? (annotations.get(HEALTH.path) ?? kubeProxy?.path ?? '/') : '';
  if (!requests && !annotations.isInvalid(HEALTH.protocol)) {
    const why = `on a ${protocol} check. Set healthcheck-protocol to HTTP or HTTPS.`;
    annotations.noEffect(HEALTH.path, why);
  }
  const target = `${protocol}:${port}${path}`;
  if (target.length > LONGEST_TARGET) {
    const message = `protocol, port and path may have ${LONGEST_TARGET} characters together. Shorten the path.`;
    annotations.error(HEALTH.path, 'InvalidHealthCheck', message);
  }
  const spoken = protocol === 'SSL' ? 'HTTPS' : protocol;
  warnOfHealthCheck(context, backend, { protocol: spoken, port, ...timings });
  return { target, ...timings };
}

function timingsOf({ annotations }: Context): HealthTimings {
  const intervalSeconds = annotations.get(HEALTH.interval) ?? 10;
  const longest = Math.min(LONGEST_TIMEOUT, intervalSeconds - 1);
  const timeoutSeconds = annotations.get(HEALTH.timeout) ?? Math.min(5, longest);
  if (timeoutSeconds > longest && !annotations.isInvalid(HEALTH.interval)) {
    const message = `on a Classic load balancer it must be below the interval of ${intervalSeconds} seconds, and at most ${LONGEST_TIMEOUT}. Shorten it, or raise aws-load-balancer-healthcheck-interval.`;
    annotations.error(HEALTH.timeout, 'InvalidHealthCheck', message);
  }
  return {
    intervalSeconds,
    timeoutSeconds,
    healthyThreshold: annotations.get(HEALTH.healthyThreshold) ?? 2,
    unhealthyThreshold: annotations.get(HEALTH.unhealthyThreshold) ?? 6,
  };
}
