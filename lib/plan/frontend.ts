/** The load balancer's own security group. Its inbound rules are made exact. */

import { cidrsOverlap, familyOf, isCidr } from '../model/cidr.js';
import { narrowRules } from '../model/narrowing.js';
import { type Observed, ruleKey, sortedSet, without } from '../model/observed.js';
import type { IngressRule } from '../model/spec.js';
import { wantedTags } from './settings.js';
import type { Desired, Step } from './steps.js';

interface Exchange {
  open: Step[];
  /** Revoked after the `open` steps, so that new access comes first. */
  stale: IngressRule[];
}

export const revoke = (rules: IngressRule[]): Step[] =>
  rules.length > 0 ? [{ do: 'revoke', rules }] : [];

/** `narrowing` comes first, and cuts the rules down to what is both present and wanted. `moving` ports stay as they are. */
export function planFrontend(
  desired: Desired,
  observed: Observed,
  moving: number[] = [],
): Exchange & { narrowing: Step[] } {
  const { security } = desired.spec;
  if (security.mode !== 'managed') return { narrowing: [], open: [], stale: [] };
  if (!observed.frontend) {
    const { frontendName: name } = desired;
    const { open } = exchange(desired, [], security.rules);
    const create: Step = { do: 'createFrontend', name, tags: wantedTags(desired, 'frontend') };
    return { narrowing: [], open: [create, ...open], stale: [] };
  }
  const present = observed.frontend.rules;
  const exact = commonRules(present, security.rules, moving);
  // Without room for the narrower rules, only those go that let no wanted client in.
  const fits = takeWhileFitting([], exact, desired).length === exact.length;
  const common = fits ? exact : present.filter((rule) => overlapsAny(rule, exact));
  const { open, stale } = exchange(desired, present, common);
  // A rule that is to take over from a revoked one may be present only in the ledger's memory.
  const relied = common.filter((rule) => desired.stale && stale.some((old) => overlaps(old, rule)));
  const assured = without(relied, without(common, present, ruleKey), ruleKey);
  const assure: Step[] = assured.length > 0 ? [{ do: 'authorize', rules: assured }] : [];
  const narrowing = [...assure, ...open, ...revoke(stale)];
  return { narrowing, ...exchange(desired, common, security.rules) };
}

function commonRules(
  present: IngressRule[],
  wanted: IngressRule[],
  moving: number[],
): IngressRule[] {
  if (without(present, wanted, ruleKey).length === 0) return present;
  const sourcesOf = (rules: IngressRule[]): string[] =>
    sortedSet(rules.map(({ source }) => source));
  const portOf = (rule: IngressRule): string => ruleKey({ ...rule, source: '' });
  const common = [...new Set(present.map(portOf))].flatMap((port) => {
    const [had, has] = [present, wanted].map((rules) =>
      rules.filter((rule) => portOf(rule) === port),
    );
    const [{ fromPort, toPort }] = had as [IngressRule];
    if (has?.length) return narrowRules(had ?? [], sourcesOf(has));
    if (fromPort === toPort && moving.includes(fromPort))
      return narrowRules(had ?? [], sourcesOf(wanted));
    // A rule of another shape, made by hand, may be all that lets wanted clients in.
    return (had ?? []).filter((rule) =>
      without(wanted, present, ruleKey).some((next) => covers(rule, next)),
    );
  });
  return common;
}

const covers = (rule: IngressRule, other: IngressRule): boolean =>
  rule.protocol === '-1' || overlaps(rule, other);

function exchange(desired: Desired, present: IngressRule[], wanted: IngressRule[]): Exchange {
  const open: Step[] = [];
  let current = present;
  let missing = without(wanted, present, ruleKey);
  let stale = without(present, wanted, ruleKey);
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
    missing.sort((a, b) => Number(overlapsAny(b, rules)) - Number(overlapsAny(a, rules)));
  }
  return { open, stale };
}

function overlapsAny(rule: IngressRule, others: IngressRule[]): boolean {
  return others.some((other) => overlaps(other, rule));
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
