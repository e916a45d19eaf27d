/** Claims → the rules on node and pod security groups. */
import { type AccessRule, BACKEND, parseRule } from '../model/access.js';
import { ruleKey } from '../model/observed.js';
import type { RequiredAccess, TargetRule } from '../model/records.js';

export type PlacedRule = Pick<TargetRule, 'group' | 'rule'>;

export function placedKey({ group, rule }: PlacedRule): string {
  return `${group} ${ruleKey(rule)}`;
}

export const NODE_PORTS = [30_000, 32_767] as const;

/** One node port opens their whole default range, so that Services come and go without a change of rule. */
function spanOf(port: number): readonly [number, number] {
  return port >= NODE_PORTS[0] && port <= NODE_PORTS[1] ? NODE_PORTS : [port, port];
}

/**
 * Maps each required rule to the EC2 rule that should carry it. The backend group gets one port
 * range for each security group and protocol, to save rules; any other source gets just its port.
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

function carries({ group, rule }: PlacedRule, required: AccessRule, backendId?: string): boolean {
  return (
    group === required.group &&
    rule.protocol === required.protocol &&
    rule.source === (required.source === BACKEND ? backendId : required.source) &&
    rule.fromPort <= required.port &&
    required.port <= rule.toPort
  );
}

/**
 * Maps each required rule that is in force to the EC2 rule that carries it: the wanted one, or else
 * an older one that covers it. An EC2 rule that carries nothing can be revoked.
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
    const required = parseRule(text);
    const rule =
      byKey.get(placedKey(ideal)) ??
      (required.source === BACKEND
        ? present.find((old) => carries(old, required, backendId))
        : undefined);
    if (rule) found.set(text, rule);
  }
  return found;
}

/** Witnesses are a few claims that together require every wanted rule, and the backend group. */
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
