/** Kills the invocation before, and again after, each call that a change makes. */
import { expect, it } from 'vitest';
import { ACTIONS } from '../actions.js';
import { checkAtRest } from '../checks.js';
import { beginAdoption } from '../inherited.js';
import { rest, watchedStage } from '../play.js';
import { Tenant } from '../stage.js';

async function run({ from, to, inherited }, mishap) {
  const stage = watchedStage({ seed: 1, lagMs: 2000, inherited, clusters: ['east'] });
  const {
    world,
    aws,
    sites: [site],
  } = stage;
  Object.assign(aws.delays, {
    provisioningMs: 20_000,
    targetHealthyMs: 15_000,
    interfaceLingerMs: 5000,
  });
  let tenant = from && new Tenant(stage, site, 'web', from);
  await (tenant ? rest(stage, 1) : stage.advance(1000));

  const calls = [];
  world.mishap = (call) => {
    // The sweep's own calls are many and the same each minute; the random histories kill those.
    if (call.function === 'sweep') return undefined;
    if (calls.push(call) - 1 !== mishap?.at) return undefined;
    stage.trouble.strike();
    return mishap.kind;
  };
  if (inherited) tenant = beginAdoption(stage);
  else if (!tenant) tenant = new Tenant(stage, site, 'web', to);
  else if (to) tenant.apply({ ...from, ...to });
  else ACTIONS.delete(stage, { site, tenant });
  await stage.advance(1000);
  for (let round = 0; round < 40 && checkAtRest(aws, tenant); round++) await stage.advance(10_000);
  await rest(stage, 1);

  world.mishap = () => undefined;
  ACTIONS.delete(stage, { site, tenant });
  await rest(stage, 1);
  stage.expectAsItBegan();
  return calls;
}

/** Returns how many kills were made. */
async function killAtEveryCall(scenario) {
  let kills = 0;
  for (const [at, call] of (await run(scenario)).entries()) {
    for (const kind of ['kill-before', 'kill-after']) {
      const where = `${kind} call ${at}, ${call.function}'s ${call.action}`;
      const calls = await run(scenario, { at, kind }).catch((cause) => {
        throw new Error(`${where}: ${cause.message}`, { cause });
      });
      // A run that went another way before the kill would have left this call untested.
      expect(calls[at], where).toEqual(call);
      kills++;
    }
  }
  return kills;
}

/**
 * Declares a test for each `[name, floor, scenario]`. The floor is about four fifths of the kills
 * that the scenario takes, so one that no longer does its work fails.
 */
export function crashTests(scenarios) {
  it.each(scenarios)(
    '%s converges and leaks nothing, whichever call the invocation dies at',
    async (_name, floor, scenario) => {
      expect(await killAtEveryCall(scenario)).toBeGreaterThan(floor);
    },
    600_000,
  );
}
