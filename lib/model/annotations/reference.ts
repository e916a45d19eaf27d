/** The text of docs/annotations.md. */
import { ATTRIBUTE_ANNOTATIONS, ATTRIBUTES, type AttributeScope } from '../attributes.js';
import type { BalancerKind } from '../balancer.js';
import { ALIBABA_PREFIXES, type Annotation, AWS_PREFIX, keyOf } from './definition.js';
import { EXCLUSIONS } from './exclusions.js';
import { INERT, SECTIONS } from './table.js';

const OPENING = `# Annotations

<!-- Generated from lib/model/annotations. To refresh: npx vitest run test/model/reference -u -->

Fairlead reads the Service annotations of cloud-provider-aws (CCM) and of the AWS Load Balancer
Controller (LBC). Each one works whichever controller it was written for, if the kind of load
balancer has the feature.
\`fairlead plan\` checks a manifest against this page: see [plan.md](plan.md).

A name without a slash follows \`${AWS_PREFIX}\`. One that starts
\`alibaba:\` follows \`${ALIBABA_PREFIXES[0]}\` or
\`${ALIBABA_PREFIXES[1]}\`.

## How values are read

- Spaces around a value or a list entry are dropped, and keywords match in any letter case.
- A blank value counts as absent. A removed setting returns to its default.
- Booleans are \`true\`, \`t\`, \`1\`, \`yes\`, \`y\` and \`on\`, and their opposites.
- Commas or line breaks part list entries and pairs. In a pair, \`\\,\` is a literal comma.
- An invalid value refuses the Service, and a live load balancer keeps its last good settings.
- An unknown key gets a warning and a suggestion. If it resembles one for the scheme, TLS, source
  ranges, security groups or the deletion policy, the Service is refused instead.

## Defaults profiles

A Service's class and \`type\` annotation pick its profile, which sets only defaults.

| | CCM | LBC | Fairlead | Alibaba |
|---|---|---|---|---|
| Service | no class, type \`nlb\` | class \`service.k8s.aws/nlb\`; no class and type \`nlb-ip\`, or \`external\` with a target type | class \`fairlead.dev/nlb\` | class \`alibabacloud.com/nlb\` |
| Served when \`replaces\` has | \`cloud-provider-aws\` | \`aws-load-balancer-controller\` | always | \`alibaba-nlb\` |
| Scheme | internet-facing | internal | internal | internet-facing |
| A live NLB whose scheme is no longer stated | must be internet-facing | keeps its scheme | keeps its scheme | keeps its scheme |
| Security group | only if \`NLBSecurityGroupMode\` is \`Managed\` | managed | managed | managed |
| With your own groups, targets admit | the first | nothing | the first | the first |
| ICMP for path MTU | on | off | off | off |
| Health check interval | 30 s | 10 s | 10 s | 10 s |
| Targets of a dual-stack Service on a \`dualstack\` NLB | IPv4 | IPv6 | IPv6 | IPv6 |
| Node label \`key=\` matches | any value | the empty value | the empty value | the empty value |

A Service with no class and no type gets a [Classic load balancer](#classic-load-balancers), where
\`replaces\` has \`cloud-provider-aws\`. The rest of this section is about NLBs.

| Targets | Default health check | Interval, timeout | Thresholds |
|---|---|---|---|
| Most | TCP on the traffic port | by profile, 10 s | 3, 3 |
| Nodes, \`externalTrafficPolicy: Local\` | HTTP \`/healthz\` on \`healthCheckNodePort\` | 10 s, 6 s | 2, 2 |
| Nodes, a UDP-only port | HTTP \`/healthz\` on kube-proxy's port, 10256 | by profile, 10 s | 3, 3 |
| Pods, a UDP-only port | TCP on a numbered TCP target port of the Service; with none, a warning | by profile, 10 s | 3, 3 |

In the CCM profile an HTTP check times out after 6 s, and the cluster's shared health probe, if set,
replaces the protocol, port and path for nodes unless the policy is \`Local\`.

## Subnet discovery

Fairlead picks one subnet in each zone. It passes over those tagged only for other clusters, those
with under 8 free addresses, and for \`dualstack\` those without IPv6. A live load balancer keeps its
subnets until the Service names others or changes its scheme. That holds for Classic load balancers
too, which CCM moves when subnet tags change. They use the CCM column and need a /27 or larger.

| | CCM | Other profiles |
|---|---|---|
| Candidates | internet-facing: public subnets; internal: all | those whose role tag is \`1\` or empty; with none, those whose routes fit the scheme |
| Within a zone | role tag, cluster tag, lowest ID | cluster tag, lowest ID |
| Local and Wavelength Zones | never | only if no other zone qualifies |
| Order for Elastic IPs | by zone | by subnet ID |

The role tags are \`kubernetes.io/role/elb\` and \`kubernetes.io/role/internal-elb\`. In the CCM profile,
route tables go unread when every zone has exactly one subnet with the first and not the second.`;

const CLASSIC = `## Classic load balancers

They carry TCP over IPv4 to node ports, on up to 100 listeners, and are internet-facing by default.
A change between Classic and NLB needs a new load balancer.

| \`backend-protocol\` | TLS port: listener, node | Other ports | Default check |
|---|---|---|---|
| \`tcp\` | SSL, TCP | TCP, TCP | TCP |
| \`ssl\` | SSL, SSL | TCP, TCP | SSL |
| \`http\` | HTTPS, HTTP | HTTP, HTTP | TCP |
| \`https\` | HTTPS, HTTPS | TCP, TCP | SSL |

One health check serves all listeners. It goes to the node port of the Service's first port every
10 s, times out after 5 s, and has the thresholds 2 and 6. Under \`externalTrafficPolicy: Local\` it
is HTTP \`/healthz\` on \`healthCheckNodePort\`; otherwise the cluster's shared health probe, if set,
is the default. Annotations win over both.

The security groups are \`security-groups\`, else the cluster's \`elbSecurityGroup\`, else a managed
group and the cluster's backend group; then \`extra-security-groups\`. Source ranges reach only the
managed group. Nodes admit the backend group, or the first of your own.`;

const SHARED = `## Shared NLBs

With \`fairlead.dev/load-balancer\` a Service gets listeners and target groups only. One with no class
and no type then has the CCM profile's NLB defaults. Naming an NLB, another NLB or none needs the
same consent as a new load balancer.

- Scheme, addressing and subnets are the NLB's. A stated scheme that differs is refused, and an
  \`ip-address-type\` that differs gets a warning.
- If the NLB has security groups, targets admit the one with the lowest ID, and source ranges only
  get a warning. If it has none, source ranges become rules on the targets' groups.
- \`attributes\` gets a warning, or is refused if it sets \`ipv6.deny_all_igw_traffic=true\`.`;

function table(header: string[], rows: string[][]): string {
  const line = (cells: string[]): string => `| ${cells.join(' | ')} |`;
  return [line(header), `|${'---|'.repeat(header.length)}`, ...rows.map(line)].join('\n');
}

function nameOf(annotation: Annotation): string {
  const key = keyOf(annotation).replace(AWS_PREFIX, '').replace(ALIBABA_PREFIXES[0], 'alibaba:');
  return `\`${key}${annotation.suffix ? `.${annotation.suffix}` : ''}\``;
}

const RESULTS = { refused: 'refused', ignored: 'a warning' };

function annotationTable(section: Record<string, Annotation>): string {
  const annotations = Object.values(section);
  if (section === INERT) {
    return table(
      ['Annotation', 'Result', 'Why'],
      annotations.map((one) => [nameOf(one), RESULTS[one.inert ?? 'ignored'], one.effect]),
    );
  }
  return table(
    ['Annotation', 'Value', 'Default', 'Effect'],
    annotations.map((one) => [nameOf(one), one.kind.expects, one.default ?? '', one.effect]),
  );
}

function exclusionTable(kind: BalancerKind, heading: string): string {
  return table(
    [heading, 'Result', 'Why'],
    EXCLUSIONS[kind].map(({ annotations, result, why }) => [
      annotations.map(nameOf).join(', '),
      RESULTS[result],
      why,
    ]),
  );
}

function attributeTable(scope: AttributeScope): string {
  const rows = [...ATTRIBUTES[scope]].map(([key, { kind, initial }]) => [
    `\`${key}\``,
    kind.expects,
    typeof initial === 'object'
      ? initial.describe
      : initial === ''
        ? 'none'
        : (initial ?? 'stays as it is'),
  ]);
  const name = ATTRIBUTE_ANNOTATIONS[scope].replace('aws-load-balancer-', '');
  return table([`In \`${name}\``, 'Value', 'Once removed'], rows);
}

export function annotationReference(): string {
  const parts = [
    OPENING,
    ...Object.entries(SECTIONS).flatMap(([title, section]) => [
      `## ${title}`,
      annotationTable(section),
    ]),
    exclusionTable('nlb', 'On an NLB'),
    CLASSIC,
    exclusionTable('classic', 'On a Classic load balancer'),
    SHARED,
    exclusionTable('shared', 'On a shared NLB'),
    '## Attributes',
    'Any other key is refused. An attribute that the Service never set is left as it is in AWS.',
    ...(['loadBalancer', 'listener', 'targetGroup'] as const).map(attributeTable),
  ];
  return `${parts.join('\n\n')}\n`;
}
