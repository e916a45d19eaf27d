import type * as sdk from '@aws-sdk/client-elastic-load-balancing';
import { checkChoice, checkRange, INVALID, MISCONFIGURED } from '../elb/lookup.js';
import { checkKey, withTags } from '../elb/tags.js';
import { ensure } from '../errors.js';
import type { Classic } from '../operation.js';
import type { State } from '../state.js';
import { classicOf, reshape } from './lookup.js';

type Attributes = sdk.LoadBalancerAttributes;

const DESYNC_MODE = 'elb.http.desyncmitigationmode';

export const DEFAULT_ATTRIBUTES: Attributes = {
  CrossZoneLoadBalancing: { Enabled: false },
  AccessLog: { Enabled: false },
  ConnectionDraining: { Enabled: false, Timeout: 300 },
  ConnectionSettings: { IdleTimeout: 60 },
  AdditionalAttributes: [{ Key: DESYNC_MODE, Value: 'defensive' }],
};

function accessLogOf(given: sdk.AccessLog): sdk.AccessLog {
  const { Enabled, S3BucketName, S3BucketPrefix = '', EmitInterval = 60 } = given;
  checkChoice('EmitInterval', String(EmitInterval), ['5', '60']);
  if (!Enabled) return { Enabled };
  ensure(S3BucketName, MISCONFIGURED, 'Access logs need a bucket');
  return { Enabled, S3BucketName, S3BucketPrefix, EmitInterval };
}

/** Each attribute that is given replaces the present one whole. */
function withAttributes(present: Attributes, given: Attributes = {}): Attributes {
  const next = { ...present, ...given };
  const { Enabled = false, Timeout = 300 } = next.ConnectionDraining ?? {};
  checkRange('The draining timeout', Timeout, 1, 3600);
  checkRange('The idle timeout', next.ConnectionSettings?.IdleTimeout, 1, 4000);
  for (const { Key, Value = '' } of given.AdditionalAttributes ?? []) {
    ensure(Key === DESYNC_MODE, 'LoadBalancerAttributeNotFound', `There is no attribute '${Key}'`);
    checkChoice(Key, Value, ['monitor', 'defensive', 'strictest']);
  }
  const { AdditionalAttributes } = given.AdditionalAttributes?.length ? given : present;
  return {
    ...next,
    AccessLog: next.AccessLog && accessLogOf(next.AccessLog),
    ConnectionDraining: { Enabled, Timeout },
    AdditionalAttributes,
  };
}

function checkHealthCheck(check: Partial<sdk.HealthCheck> = {}): void {
  const { Target = '', Interval = 0, Timeout = 0 } = check;
  const [, plain, http] = /^(?:(?:TCP|SSL):(\d+)|HTTPS?:(\d+)\/\S*)$/i.exec(Target) ?? [];
  ensure(
    (plain || http) && Target.length <= 1024,
    INVALID,
    `The target '${Target}' must be TCP:port, SSL:port, HTTP:port/path or HTTPS:port/path`,
  );
  checkRange('The health check port', Number(plain ?? http), 1, 65535);
  checkRange('The health check interval', Interval, 5, 300);
  checkRange('The health check timeout', Timeout, 2, 60);
  ensure(Timeout < Interval, INVALID, 'The health check timeout must be less than the interval');
  checkRange('The healthy threshold', check.HealthyThreshold, 2, 10);
  checkRange('The unhealthy threshold', check.UnhealthyThreshold, 2, 10);
}

function onlyOne(state: State, names: string[] = []) {
  ensure(names.length === 1, INVALID, 'Tags are changed on one load balancer at a time');
  return classicOf(state, { LoadBalancerName: names[0] });
}

export const ConfigureHealthCheck: Classic<'ConfigureHealthCheck'> = (state, input) => {
  const row = classicOf(state, input);
  const { HealthCheck } = input;
  checkHealthCheck(HealthCheck);
  reshape(state, row, { HealthCheck });
  return { HealthCheck };
};

export const ModifyLoadBalancerAttributes: Classic<'ModifyLoadBalancerAttributes'> = (
  state,
  input,
) => {
  const row = classicOf(state, input);
  const attributes = withAttributes(row.attributes, input.LoadBalancerAttributes);
  state.classics.update(row.key, { attributes });
  return input;
};

export const DescribeLoadBalancerAttributes: Classic<'DescribeLoadBalancerAttributes'> = (
  state,
  input,
) => {
  return { LoadBalancerAttributes: classicOf(state, input).attributes };
};

export const AddTags: Classic<'AddTags'> = (state, input) => {
  const row = onlyOne(state, input.LoadBalancerNames);
  state.classics.update(row.key, { tags: withTags(state, row.tags, input.Tags) });
  return {};
};

export const RemoveTags: Classic<'RemoveTags'> = (state, { LoadBalancerNames, Tags = [] }) => {
  const row = onlyOne(state, LoadBalancerNames);
  ensure(Tags.length > 0, INVALID, 'Tags must have at least one member');
  const keys = Tags.map(({ Key }) => Key);
  for (const key of keys) checkKey(key);
  state.classics.update(row.key, { tags: row.tags.filter(({ Key }) => !keys.includes(Key)) });
  return {};
};

export const DescribeTags: Classic<'DescribeTags'> = (state, { LoadBalancerNames = [] }) => {
  checkRange('The number of load balancers', LoadBalancerNames.length, 1, 20);
  const TagDescriptions = LoadBalancerNames.map((LoadBalancerName) => {
    const { shape, tags } = classicOf(state, { LoadBalancerName });
    return { LoadBalancerName: shape.LoadBalancerName, Tags: tags };
  });
  return { TagDescriptions };
};
