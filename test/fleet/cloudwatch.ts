/** Enough of CloudWatch to judge the synthesized alarms against a virtual world. */
import { vi } from 'vitest';
import { emfPublisher } from '../../lib/control/runtime/metrics.js';
import { lazily, resolved, resourcesOf } from '../infra/templates.js';

const stacks = lazily(`account: "123456789012"
region: us-east-1
alarms: { emails: [oncall@example.com], runbookUrl: "https://wiki.example.com/operations" }
clusters: []`);

export const central = (type) => resourcesOf(resolved(stacks().get('fairlead')), type);

export const seriesName = (namespace, name, ...dimensions) =>
  [namespace, name, ...dimensions].join(' ');

export const seriesOf = ({ Namespace, MetricName, Dimensions }) =>
  seriesName(Namespace, MetricName, ...Dimensions.flatMap(({ Name, Value }) => [Name, Value]));

/** The data points that CloudWatch would take from the lines that Powertools writes. */
export function emitted(world) {
  const write = vi.spyOn(process.stdout, 'write').mockImplementation(() => true);
  const publish = emfPublisher('fairlead');
  for (const { measurements } of world.metrics) publish(measurements);
  const lines = write.mock.calls.map(([line]) => JSON.parse(line));
  write.mockRestore();
  return lines.flatMap((line, index) =>
    line._aws.CloudWatchMetrics.flatMap(({ Namespace, Dimensions, Metrics }) =>
      Dimensions.flatMap((keys) =>
        Metrics.map(({ Name }) => ({
          series: seriesName(Namespace, Name, ...keys.flatMap((key) => [key, line[key]])),
          at: world.metrics[index].at,
          value: line[Name],
        })),
      ),
    ),
  );
}

/** Stands in for the metrics that SQS and Lambda publish. */
function recordAwsMetrics(world) {
  const points = [];
  const put = (value, ...series) =>
    points.push({ series: seriesName(...series), at: world.clock.now(), value });
  const waiting = [];
  world.deliveries = ({ queue, body }) => {
    waiting.push({ queue, body, sentAt: world.clock.now() });
    return [0];
  };
  world.onInvocation = ({ function: name, event, failed }) => {
    put(failed ? 1 : 0, 'AWS/Lambda', 'Errors', 'FunctionName', `fairlead_${name}`);
    for (const { body, attributes } of event?.Records ?? []) {
      const sentAt = Number(attributes.SentTimestamp);
      const index = waiting.findIndex((each) => each.body === body && each.sentAt === sentAt);
      if (index >= 0) waiting.splice(index, 1);
    }
  };
  world.clock.every(60_000, () => {
    const sqs = (value, name, queue) => put(value, 'AWS/SQS', name, 'QueueName', queue);
    sqs(world.deadLetters.length, 'ApproximateNumberOfMessagesVisible', 'fairlead_dead-letters');
    for (const name of ['fairlead_changes', 'fairlead_audits']) {
      const { sentAt = world.clock.now() } = waiting.find(({ queue }) => queue === name) ?? {};
      sqs((world.clock.now() - sentAt) / 1000, 'ApproximateAgeOfOldestMessage', name);
    }
  });
  return points;
}

const STATISTICS = {
  Maximum: (values) => Math.max(...values),
  Sum: (values) => values.reduce((sum, value) => sum + value),
  SampleCount: (values) => values.length,
};
const COMPARISONS = {
  GreaterThanOrEqualToThreshold: (value, threshold) => value >= threshold,
  LessThanThreshold: (value, threshold) => value < threshold,
};

function ringsAt(time, alarm, points) {
  const length = alarm.Period * 1000;
  return Array.from({ length: alarm.EvaluationPeriods }, (_, back) => time - back * length).every(
    (end) => {
      const values = points.filter(({ at }) => at > end - length && at <= end).map((p) => p.value);
      if (values.length === 0) return alarm.TreatMissingData === 'breaching';
      const value = STATISTICS[alarm.Statistic](values);
      return COMPARISONS[alarm.ComparisonOperator](value, alarm.Threshold);
    },
  );
}

/** Returns a function that names the alarms that rang at any time in the last `minutes`. */
export function watchAlarms(world) {
  const awsPoints = recordAwsMetrics(world);
  return (minutes = 0) => {
    const points = [...awsPoints, ...emitted(world)];
    const times = Array.from({ length: minutes + 1 }, (_, n) => world.clock.now() - n * 60_000);
    return central('CloudWatch::Alarm')
      .filter((alarm) => {
        const own = points.filter(({ series }) => series === seriesOf(alarm));
        return times.some((time) => ringsAt(time, alarm, own));
      })
      .map(({ AlarmName }) => AlarmName.replace('fairlead_', ''))
      .sort();
  };
}
