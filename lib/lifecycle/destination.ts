/** Whether a wanted blueprint is an edit or a replacement, and whether it may go ahead. */
import { clientsOf, parseRule, trafficRanges } from '../model/access.js';
import { mayHaveBalancer } from '../model/balancer.js';
import { cidrContains } from '../model/cidr.js';
import { PROGRESS } from '../model/conditions.js';
import { comparableTo } from '../model/infer.js';
import type { ServiceState, Stack } from '../model/records.js';
import { type Replacement, replacementOf } from '../model/replacement.js';
import type { Blueprint, Problem } from '../model/spec.js';
import { stackIn, supersededStacks } from './phases.js';
import type { Situation } from './situation.js';
import type { Destination } from './transitions.js';

export interface Proposal {
  replacement?: Replacement;
  /** Also true when no consent is needed. */
  consented: boolean;
  /** Asks for the consent. */
  request?: Problem;
  /** The owner has now been told of an outage to which they had not consented. */
  outageAnnounced?: boolean;
  /** A replacement under way that is no longer wanted. */
  dropped?: Stack;
}

export function proposalFor(situation: Situation, wanted: Blueprint): Proposal {
  const serving = stackIn(situation.state, 'serving');
  const incoming = stackIn(situation.state, 'incoming');
  const replacement = serving && replacementOf(withFormerClients(serving, wanted), wanted);
  if (!replacement) return { consented: true, dropped: incoming };
  const consent = consentTo(situation, serving, replacement);
  const fits = incoming && !replacementOf(comparableTo(incoming, wanted), wanted);
  return { replacement, ...consent, dropped: consent.consented && fits ? undefined : incoming };
}

/** The rules of clients that a stack no longer admits may still stand, and would let them into its successor. */
function withFormerClients(stack: Stack, wanted: Blueprint): Blueprint {
  const blueprint = comparableTo(stack, wanted);
  const { spec } = blueprint;
  if (!stack.formerClients || spec.security.mode !== 'none') return blueprint;
  const clients = [...clientsOf(blueprint), ...stack.formerClients];
  return { ...blueprint, spec: { ...spec, security: { ...spec.security, clients } } };
}

/** `allow-replacement: "true"` covers an outage only if it was set after the outage was announced. */
function consentTo(
  { state: { outageAnnounced }, policies: { allowReplacement } }: Situation,
  serving: Stack,
  { reasons, cannotOverlap }: Replacement,
): Proposal {
  const hostname = serving.view.loadBalancer?.hostname;
  const always = allowReplacement === true;
  const given = allowReplacement === hostname || (always && (!cannotOverlap || !!outageAnnounced));
  const consented = !mayHaveBalancer(serving) || (!!hostname && (!serving.published || given));
  if (consented || !hostname) return { consented, outageAnnounced };

  const clause = (text: string): string => text.replace(/\.$/, '');
  const outage = cannotOverlap
    ? ` The two cannot overlap (${clause(cannotOverlap)}), so the old one would be deleted first: expect an outage of several minutes.`
    : '';
  const message = `This change needs a new load balancer, with a new hostname: ${reasons.map(clause).join('; ')}.${outage} To go ahead, annotate the Service with fairlead.dev/allow-replacement=${hostname}; or undo the change.`;
  return {
    consented,
    request: { reason: 'ReplacementNeedsConsent', message },
    outageAnnounced: cannotOverlap && !always ? true : outageAnnounced,
  };
}

export function destinationOf(state: ServiceState, replacement?: Replacement): Destination {
  const [serving, incoming] = [stackIn(state, 'serving'), stackIn(state, 'incoming')];
  if (!serving) return { create: 'serving' };
  if (!replacement) return { into: serving };
  if (incoming) return { into: incoming };
  const overlaps = mayHaveBalancer(serving) && !replacement.cannotOverlap;
  return overlaps ? { create: 'incoming' } : { afterRemoving: serving };
}

/**
 * Two NLBs without security groups share their targets' rules. So ranges that are meant for an
 * internal one would also open the public one that it replaces.
 */
export function exposureBy(state: ServiceState, wanted: Blueprint): Problem | undefined {
  const serving = stackIn(state, 'serving');
  if (!serving || wanted === serving.blueprint || wanted.spec.scheme !== 'internal')
    return undefined;
  if (!supersededStacks(state).some((old) => wouldAdmitMore(old, wanted))) return undefined;
  return {
    reason: PROGRESS.updating,
    message:
      'The edit waits until the old, internet-facing load balancer is deleted. Neither has a security group, so the new source ranges would get in through that one too.',
  };
}

function wouldAdmitMore(old: Stack, wanted: Blueprint): boolean {
  const { scheme, security } = old.blueprint.spec;
  if (!mayHaveBalancer(old) || scheme === 'internal' || security.mode !== 'none') return false;
  const admitted = [
    ...wanted.placement.vpcCidrs,
    ...trafficRanges(old.blueprint),
    // After a lost ledger only its rules tell.
    ...old.held.grants.map((rule) => parseRule(rule).source),
  ];
  return trafficRanges(wanted).some((range) => !admitted.some((wide) => cidrContains(wide, range)));
}
