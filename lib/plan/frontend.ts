/** The load balancer's own security group. Its inbound rules are made exact. */
import { cidrsOverlap, familyOf, isCidr } from '../model/cidr.js';
import { type Observed, ruleKey, without } from '../model/observed.js';
import type { IngressRule } from '../model/spec.js';
import { wantedTags } from './settings.js';
import type { Desired, Step } from './steps.js';

/** `stale` rules are revoked after the `open` steps, so that new access comes first. */
export function planFrontend(
  desired: Desired,
  observed: Observed,
): { open: Step[]; stale: IngressRule[] } {
  const { security } = desired.spec;
  if (security.mode !== 'managed') return { open: [], stale: [] };
  const present = observed.frontend?.rules ?? [];
  const open: Step[] = observed.frontend
    ? []
    : [{ do: 'createFrontend', name: desired.frontendName, tags: wantedTags(desired, 'frontend') }];

  let current = present;
  let missing = without(security.rules, present, ruleKey);
  let stale = without(present, security.rules, ruleKey);
  // At the quota, stale rules must make room, starting with those that no missing rule replaces.
  while (missing.length > 0) {
    const fitting = takeWhileFitting(current, missing, desired);
    if (fitting.length > 0 || stale.length === 0) {
      const rules = stale.length === 0 ? missing : fitting;
      open.push({ do: 'authorize', rules });
      current = [...current, ...rules];
      missing = without(missing, rules, ruleKey);
      continue;
    }
    const idle = stale.filter((rule) => !missing.some((next) => overlaps(rule, next)));
    const rules = idle.length > 0 ? idle : stale.slice(0, 1);
    open.push({ do: 'revoke', rules });
    current = without(current, rules, ruleKey);
    stale = without(stale, rules, ruleKey);
    missing.sort((a, b) => Number(replaces(b, rules)) - Number(replaces(a, rules)));
  }
  return { open, stale };
}

function replaces(rule: IngressRule, revoked: IngressRule[]): boolean {
  return revoked.some((old) => overlaps(old, rule));
}

export function overlaps(a: IngressRule, b: IngressRule): boolean {
  const ports = a.protocol === b.protocol && a.fromPort <= b.toPort && b.fromPort <= a.toPort;
  return ports && (!isCidr(a.source) || !isCidr(b.source) || cidrsOverlap(a.source, b.source));
}

/** The quota counts each address family apart, and a prefix list as its maximum size. */
function takeWhileFitting(
  current: IngressRule[],
  missing: IngressRule[],
  desired: Desired,
): IngressRule[] {
  const lists = [...(desired.placement.prefixLists ?? []), ...(desired.listWeights ?? [])];
  const used = new Map<string, number>();
  const take = ({ source }: IngressRule): boolean => {
    const { family = familyOf(source), weight = 1 } = lists.find(({ id }) => id === source) ?? {};
    const count = (used.get(family) ?? 0) + weight;
    used.set(family, count);
    return count <= desired.rulesPerGroup;
  };
  current.forEach(take);
  return missing.filter(take);
}
