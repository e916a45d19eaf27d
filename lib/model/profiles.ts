import type { ClusterSettings, Controller } from '../config/settings.js';
import type { ServiceSnapshot } from '../messages/snapshots.js';
import { keyOf, rawText } from './annotations/definition.js';
import { readOne } from './annotations/reader.js';
import { GENERAL, OWNERSHIP, TARGETS } from './annotations/table.js';
import type { DefaultsProfile, Problem } from './spec.js';

const CCM = 'cloud-provider-aws';
const LBC = 'aws-load-balancer-controller';

export interface ProfileMatch {
  row: DefaultsProfile;
  /** What the cluster's `replaces` must hold. */
  needs: Controller[];
}

const CLASSES = new Map<string, ProfileMatch>([
  ['fairlead.dev/nlb', { row: 'fairlead', needs: [] }],
  ['service.k8s.aws/nlb', { row: 'lbc', needs: [LBC] }],
  ['alibabacloud.com/nlb', { row: 'alibaba', needs: ['alibaba-nlb'] }],
]);

type Claimable = Pick<ServiceSnapshot, 'type' | 'loadBalancerClass' | 'annotations'>;

/** The row whose defaults a Service gets, or undefined if it is not Fairlead's to serve. */
export function matchProfile(
  service: Claimable,
  settings: Pick<ClusterSettings, 'replaces'>,
): DefaultsProfile | undefined {
  const match = candidateProfile(service);
  return match?.needs.every((controller) => settings.replaces.includes(controller))
    ? match.row
    : undefined;
}

/** The row that a Service would have in a cluster that replaces every controller. */
export function candidateProfile(service: Claimable): ProfileMatch | undefined {
  if (service.type !== 'LoadBalancer') return undefined;
  const { loadBalancerClass, annotations } = service;
  // A malformed value claims the Service too, so that its owner is told.
  const adopts = Boolean(readOne(annotations, OWNERSHIP.adopt));
  const match = loadBalancerClass ? CLASSES.get(loadBalancerClass) : classless(annotations, adopts);
  return match && adopts ? { row: match.row, needs: [] } : match;
}

/** Whether the Service asks for a shared NLB, with a valid ARN or not. */
export function namesSharedNlb(annotations: Record<string, string>): boolean {
  return [OWNERSHIP.host, OWNERSHIP.hostAlias].some(
    (annotation) => readOne(annotations, annotation) !== undefined,
  );
}

function classless(annotations: Record<string, string>, adopts: boolean): ProfileMatch | undefined {
  const written = rawText(annotations, GENERAL.type);
  const type = readOne(annotations, GENERAL.type);
  if (type === 'nlb') return { row: 'ccm-nlb', needs: [CCM] };
  if (type !== 'nlb-ip' && type !== 'external') {
    return { row: namesSharedNlb(annotations) ? 'ccm-nlb' : 'ccm-classic', needs: [CCM] };
  }
  if (type === 'external' && readOne(annotations, TARGETS.type) === undefined) {
    return adopts ? { row: 'ccm-nlb', needs: [] } : undefined;
  }
  // A running cloud-provider-aws stands back only for the exact spelling.
  return { row: 'lbc', needs: written === type ? [LBC] : [LBC, CCM] };
}

/** The row that the Service's own type and class would give, `adopt` aside. */
function unadoptedProfile(service: Claimable): ProfileMatch | undefined {
  const { [keyOf(OWNERSHIP.adopt)]: _, ...annotations } = service.annotations;
  return candidateProfile({ ...service, annotations });
}

/** The recorded row stands, except that a Classic ELB's Service can ask to become an NLB's. */
export function profileFor(
  service: Claimable,
  settings: Pick<ClusterSettings, 'replaces'>,
  recorded: DefaultsProfile | undefined,
): DefaultsProfile | undefined {
  const match = matchProfile(service, settings);
  if (recorded !== 'ccm-classic') return recorded ?? match;
  return (match && unadoptedProfile(service)?.row) ?? recorded;
}

/** `adopt` claims a Service even from a controller that is still at work on it. */
export function oldControllerStillServes(
  service: Claimable,
  { replaces }: Pick<ClusterSettings, 'replaces'>,
): Problem[] {
  const [controller] =
    unadoptedProfile(service)?.needs.filter((each) => !replaces.includes(each)) ?? [];
  if (!controller) return [];
  const remedy =
    controller === CCM
      ? 'Set aws-load-balancer-type to external, with no target type'
      : 'Turn its Service controller off, and list it under replaces in fairlead.yaml';
  const message = `${controller} may still be serving this Service, and two controllers undo each other's work. ${remedy}.`;
  return [{ reason: 'TwoControllers', message }];
}
