/** What is left of a blueprint for the clients and ports that a later version of its Service still admits. */

import { sameValue } from '../messages/hash.js';
import { clientsOf, TRANSPORTS, userGroups } from './access.js';
import { cidrContains, familyOf, isCidr } from './cidr.js';
import { ruleKey, without } from './observed.js';
import type { Blueprint, IngressRule, LoadBalancerSpec, Security } from './spec.js';

/** Whom the spec admits. Undefined if that is not Fairlead's to say, or was not stated. */
function sourcesOf({ security, ipAddressType }: LoadBalancerSpec): string[] | undefined {
  if (security.mode === 'managed') return [...new Set(security.rules.map(({ source }) => source))];
  // Without a security group, clients of the other address family get in unlisted.
  if (ipAddressType === 'dualstack') return undefined;
  const stated = security.mode === 'none' && security.clients !== 'vpc' && security.clients;
  return stated && stated.length > 0 ? stated : undefined;
}

/**
 * The part of `source` that lies within `limits`. `present` holds the sources beside it. What a
 * prefix list holds is unknown, so nothing goes that a new one may stand in for, or the reverse.
 */
export function within(source: string, limits: string[], present: string[]): string[] {
  if (limits.some((limit) => limit === source || cidrContains(limit, source))) return [source];
  const isCovered = (limit: string): boolean =>
    present.some((each) => each === limit || cidrContains(each, limit));
  const unclear = limits.some((limit) => !isCovered(limit) && !(isCidr(source) && isCidr(limit)));
  return unclear ? [source] : limits.filter((limit) => cidrContains(source, limit));
}

export function narrowRules(rules: IngressRule[], limits: string[]): IngressRule[] {
  const narrowed = rules.flatMap((rule) => {
    const beside = rules.filter(
      (each) => ruleKey({ ...each, source: rule.source }) === ruleKey(rule),
    );
    const present = beside.map(({ source }) => source);
    return within(rule.source, limits, present).map((source) => ({ ...rule, source }));
  });
  return [...new Map(narrowed.map((rule) => [ruleKey(rule), rule])).values()];
}

function narrowSecurity(blueprint: Blueprint, asked: LoadBalancerSpec): Security {
  const { security, targetFamily } = blueprint.spec;
  const limits = sourcesOf(asked);
  // A group of the user's that is yet to be attached may be what admits the others.
  if (!limits || without(userGroups(asked.security), userGroups(security)).length > 0)
    return security;
  if (security.mode === 'managed')
    return { ...security, rules: narrowRules(security.rules, limits) };
  if (security.mode !== 'none') return security;
  const clients = clientsOf(blueprint);
  const ofFamily = limits.filter((limit) => !isCidr(limit) || familyOf(limit) === targetFamily);
  const left = [...new Set(clients.flatMap((each) => within(each, ofFamily, clients)))];
  return sameValue(left, clients) ? security : { ...security, clients: left };
}

/** The same object if `asked` takes nothing away. A port that moves to another number serves until that one does. */
export function narrowed(blueprint: Blueprint, asked: LoadBalancerSpec): Blueprint {
  const { spec } = blueprint;
  const portsOf = ({ listeners }: LoadBalancerSpec): number[] => listeners.map(({ port }) => port);
  const gains = without(portsOf(asked), portsOf(spec)).length > 0;
  const closed = gains ? [] : without(portsOf(spec), portsOf(asked));
  const stays = ({ port }: { port: number }): boolean => !closed.includes(port);
  const isOpen = ({ protocol, fromPort }: IngressRule): boolean => {
    const kept = asked.listeners.find(({ port }) => port === fromPort);
    if (protocol.startsWith('icmp')) return true;
    return kept ? TRANSPORTS[kept.protocol].includes(protocol) : !closed.includes(fromPort);
  };
  const limited = narrowSecurity(blueprint, asked);
  const security =
    limited.mode === 'managed' ? { ...limited, rules: limited.rules.filter(isOpen) } : limited;
  if (closed.length === 0 && sameValue(security, spec.security)) return blueprint;

  const rest: LoadBalancerSpec = {
    ...spec,
    listeners: spec.listeners.filter(stays),
    classic: spec.classic && { ...spec.classic, listeners: spec.classic.listeners.filter(stays) },
    security,
  };
  return { ...blueprint, spec: rest };
}
