import type * as sdk from '@aws-sdk/client-elastic-load-balancing-v2';
import { sameValue } from '../../../messages/hash.js';
import { ensure, refuse, within } from '../errors.js';
import type { Elb } from '../operation.js';
import { elbPage } from '../paging.js';
import type { State } from '../state.js';
import { attributesFor, targetGroupSchema } from './attributes.js';
import {
  checkArn,
  checkChoice,
  checkName,
  checkQuota,
  checkRange,
  checkSelectors,
  INVALID,
  loadBalancerOf,
  targetGroupOf,
} from './lookup.js';
import { withTags } from './tags.js';

type HealthCheck = Omit<sdk.ModifyTargetGroupInput, 'TargetGroupArn'>;

function checkMatcher(codes = ''): void {
  const valid = (part: string) => {
    const [low, high = low] = part.split('-').map(Number);
    return /^\d{3}(-\d{3})?$/.test(part) && within(low, 200, 599) && within(high, low ?? 0, 599);
  };
  ensure(codes.split(',').every(valid), INVALID, `The matcher '${codes}' must be within 200-599`);
}

function httpSettings(present: sdk.TargetGroup, input: HealthCheck, http: boolean): HealthCheck {
  if (!http) {
    ensure(
      input.HealthCheckPath === undefined && input.Matcher === undefined,
      INVALID,
      'A TCP health check takes no path and no matcher',
    );
    return { HealthCheckPath: undefined, Matcher: undefined };
  }
  const HealthCheckPath = input.HealthCheckPath ?? present.HealthCheckPath ?? '/';
  ensure(
    /^\/[!-~]{0,1023}$/.test(HealthCheckPath),
    INVALID,
    `The health check path '${HealthCheckPath}' must start with / and be ASCII without spaces`,
  );
  const Matcher = input.Matcher ?? present.Matcher ?? { HttpCode: '200-399' };
  checkMatcher(Matcher.HttpCode);
  return { HealthCheckPath, Matcher };
}

function withHealthCheck(present: sdk.TargetGroup, input: HealthCheck): sdk.TargetGroup {
  const usual = present.Protocol?.startsWith('HTTP') ? 'HTTP' : 'TCP';
  const {
    HealthCheckProtocol = present.HealthCheckProtocol ?? usual,
    HealthCheckPort = present.HealthCheckPort ?? 'traffic-port',
    HealthCheckIntervalSeconds: interval = present.HealthCheckIntervalSeconds ?? 30,
    HealthCheckTimeoutSeconds: timeout = present.HealthCheckTimeoutSeconds ??
      (HealthCheckProtocol === 'HTTP' ? 6 : 10),
    HealthyThresholdCount = present.HealthyThresholdCount ?? 5,
    UnhealthyThresholdCount = present.UnhealthyThresholdCount ?? 2,
  } = input;
  ensure(input.HealthCheckEnabled !== false, INVALID, 'Health checks cannot be disabled');
  checkChoice('The health check protocol', HealthCheckProtocol, ['TCP', 'HTTP', 'HTTPS']);
  ensure(
    HealthCheckPort === 'traffic-port' ||
      (/^\d+$/.test(HealthCheckPort) && within(Number(HealthCheckPort), 1, 65535)),
    INVALID,
    `The health check port '${HealthCheckPort}' must be traffic-port or from 1 to 65535`,
  );
  checkRange('The health check interval', interval, 5, 300);
  checkRange('The health check timeout', timeout, 2, 120);
  ensure(timeout <= interval, INVALID, 'The health check timeout cannot exceed the interval');
  checkRange('The healthy threshold', HealthyThresholdCount, 2, 10);
  checkRange('The unhealthy threshold', UnhealthyThresholdCount, 2, 10);
  return {
    ...present,
    HealthCheckEnabled: true,
    HealthCheckProtocol,
    HealthCheckPort,
    HealthCheckIntervalSeconds: interval,
    HealthCheckTimeoutSeconds: timeout,
    HealthyThresholdCount,
    UnhealthyThresholdCount,
    ...httpSettings(present, input, HealthCheckProtocol !== 'TCP'),
  };
}

export const CreateTargetGroup: Elb<'CreateTargetGroup'> = (state, input) => {
  const {
    Name = '',
    Protocol,
    Port,
    VpcId,
    TargetType = 'instance',
    IpAddressType = 'ipv4',
  } = input;
  checkName(Name);
  checkChoice('Protocol', Protocol ?? '', ['TCP', 'TLS', 'UDP', 'TCP_UDP', 'HTTP', 'HTTPS']);
  checkChoice('TargetType', TargetType, ['instance', 'ip']);
  checkChoice('IpAddressType', IpAddressType, ['ipv4', 'ipv6']);
  checkRange('The port', Port, 1, 65535);
  ensure(state.vpcs.get(VpcId), INVALID, `The VPC ID '${VpcId}' is not found`);
  const tags = withTags(state, [], input.Tags);
  const settings = withHealthCheck({ Protocol, Port, VpcId, TargetType, IpAddressType }, input);

  const [existing] = state.targetGroups.by('name', Name.toLowerCase());
  if (existing) {
    ensure(
      sameValue(existing.shape, { ...existing.shape, ...settings }),
      'DuplicateTargetGroupName',
      `A target group with the name '${Name}' exists, but with different settings`,
    );
    return { TargetGroups: [existing.shape] };
  }
  const limit = state.quotas.targetGroups;
  checkQuota(state.targetGroups.size, limit, 'TooManyTargetGroups', 'target groups');
  const arn = state.arn('elasticloadbalancing', `targetgroup/${Name}/${state.newSuffix()}`);
  const shape = { TargetGroupArn: arn, TargetGroupName: Name, ...settings, LoadBalancerArns: [] };
  const attributes = attributesFor(targetGroupSchema(shape));
  const { now } = state.time;
  state.targetGroups.put(arn, { arn, shape, tags, attributes, checkedAt: now, inUseUntil: now });
  return { TargetGroups: [shape] };
};

export const ModifyTargetGroup: Elb<'ModifyTargetGroup'> = (state, input) => {
  const row = targetGroupOf(state, input.TargetGroupArn);
  const shape = withHealthCheck(row.shape, input);
  state.targetGroups.update(row.arn, { shape });
  return { TargetGroups: [shape] };
};

export const DeleteTargetGroup: Elb<'DeleteTargetGroup'> = (state, { TargetGroupArn: arn }) => {
  checkArn(state, 'targetgroup', arn);
  const row = state.targetGroups.get(arn);
  if (!row) return {};
  ensure(
    !row.shape.LoadBalancerArns?.length && state.time.now >= row.inUseUntil,
    'ResourceInUse',
    `Target group '${arn}' is currently in use by a listener or a rule`,
  );
  for (const { key } of state.targets.by('group', arn)) state.targets.delete(key);
  state.targetGroups.delete(arn);
  return {};
};

function selected(state: State, input: sdk.DescribeTargetGroupsInput) {
  const { LoadBalancerArn, TargetGroupArns = [], Names = [] } = input;
  checkSelectors(LoadBalancerArn, TargetGroupArns, Names);
  if (LoadBalancerArn) {
    return state.targetGroups.visibleBy('loadBalancer', loadBalancerOf(state, LoadBalancerArn).arn);
  }
  const named = new Set([
    ...TargetGroupArns.map((arn) => targetGroupOf(state, arn)),
    ...Names.map((name) => {
      checkName(name);
      const [row] = state.targetGroups.visibleBy('name', name.toLowerCase());
      return row ?? refuse('TargetGroupNotFound', 'One or more target groups not found');
    }),
  ]);
  return named.size > 0 ? [...named] : (after: string) => state.targetGroups.scan([], after);
}

export const DescribeTargetGroups: Elb<'DescribeTargetGroups'> = (state, input) => {
  const [found, NextMarker] = elbPage(state, selected(state, input), ({ arn }) => arn, input);
  return { TargetGroups: found.map(({ shape }) => shape), NextMarker };
};
