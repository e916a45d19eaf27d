/** Claims → the rules on node and pod security groups. */
import { type AccessRule, BACKEND, parseRule } from '../model/access.js';
import { ruleKey } from '../model/observed.js';
import type { RequiredAccess, TargetRule } from '../model/records.js';

export type PlacedRule = Pick<TargetRule, 'group' | 'rule'>;

export function placedKey({ group, rule }: PlacedRule): string {
  return `${group} ${ruleKey(rule)}`;
}

const NODE_PORTS = [30_000, 32_767] as const;

/** One node port opens their whole default range, so that Services come and go without a change of rule. */
function spanOf(port: number): readonly [number, number] {
  return port >= NODE_PORTS[0] && port <= NODE_PORTS[1] ? NODE_PORTS : [port, port];
}

/**
 * Maps each grant to the rule that should carry it. The backend group gets one range for each
 * target group and protocol, so that rule use stays flat; any other source gets just its port.
 */
export function wantedRules(claims: RequiredAccess[], backendId?: string): Map<string, PlacedRule> {
  const wanted = new Map<string, PlacedRule>();
  const ranges = new Map<string, PlacedRule>();
  for (const text of claims.flatMap(({ grants }) => grants)) {
    const { group, protocol, port, source } = parseRule(text);
    if (source !== BACKEND) {
      wanted.set(text, { group, rule: { protocol, fromPort: port, toPort: port, source } });
    } else if (backendId) {
      const [low, high] = spanOf(port);
      const range = ranges.get(`${group} ${protocol}`) ?? {
        group,
        rule: { protocol, fromPort: low, toPort: high, source: backendId },
      };
      range.rule.fromPort = Math.min(range.rule.fromPort, low);
      range.rule.toPort = Math.max(range.rule.toPort, high);
      ranges.set(`${group} ${protocol}`, range);
      wanted.set(text, range);
    }
  }
  return wanted;
}

function carries({ group, rule }: PlacedRule, grant: AccessRule, backendId?: string): boolean {
  return (
    group === grant.group &&
    rule.protocol === grant.protocol &&
    rule.source === (grant.source === BACKEND ? backendId : grant.source) &&
    rule.fromPort <= grant.port &&
    grant.port <= rule.toPort
  );
}

/**
 * Maps each grant that holds now to the rule that it rests on: the wanted one, or failing that an
 * older one that covers it. Any rule that no grant rests on can be revoked.
 */
export function carriers(
  claims: RequiredAccess[],
  rules: TargetRule[],
  backendId?: string,
): Map<string, TargetRule> {
  const wanted = wantedRules(claims, backendId);
  const present = rules.filter((rule) => rule.present);
  const byKey = new Map(present.map((rule) => [placedKey(rule), rule]));
  const found = new Map<string, TargetRule>();
  for (const [text, ideal] of wanted) {
    const grant = parseRule(text);
    const rule =
      byKey.get(placedKey(ideal)) ??
      (grant.source === BACKEND
        ? present.find((old) => carries(old, grant, backendId))
        : undefined);
    if (rule) found.set(text, rule);
  }
  return found;
}

/** A few claims that by themselves call for every wanted rule, and for the backend group. */
export function witnessesOf(claims: Map<string, RequiredAccess>, backendId?: string): string[] {
  const wanted = wantedRules([...claims.values()], backendId);
  const witnesses = new Map<string, string>();
  for (const [uid, { backend, grants }] of claims) {
    if (backend) witnesses.set(BACKEND, uid);
    for (const text of grants) {
      const placed = wanted.get(text);
      if (!placed) continue;
      const { port, source } = parseRule(text);
      const [low, high] = source === BACKEND ? spanOf(port) : [port, port];
      if (low === placed.rule.fromPort) witnesses.set(`low ${placedKey(placed)}`, uid);
      if (high === placed.rule.toPort) witnesses.set(`high ${placedKey(placed)}`, uid);
    }
  }
  return [...new Set(witnesses.values())];
}
