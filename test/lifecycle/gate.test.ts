import { readFileSync } from 'node:fs';
import { expect, it } from 'vitest';
import { gate } from '../../lib/lifecycle/gate.js';
import { HOLDS } from '../../lib/lifecycle/report.js';
import { situationsAt } from './records.js';

const [A, B] = [1, 2].map((host) => ({ id: `10.0.0.${host}`, port: 80 }));

/** A change of targets, an edit, a removal and two zones, on an NLB that serves. */
function gated({ may, stack: fields, facts, record, policies, waitsForAws = false, only }) {
  const situation = situationsAt('nlbs', may).find(
    ({ state }) => state.stacks[0].blueprint.spec.security.mode === 'managed',
  );
  Object.assign(situation.record, record);
  Object.assign(situation.policies, policies);
  const stack = { ...situation.state.stacks[0], ...fields };
  const steps = [
    { do: 'setTargets', name: stack.view.targetGroups[0].name, add: [A], remove: [B] },
    { do: 'modifyListener', listener: { port: 80 } },
    { do: 'revoke', rules: [] },
    { do: 'setSubnets' },
    { do: 'setSubnets' },
  ].slice(0, only ?? 3);
  const usual = { auditWaits: false, hasBackendGroup: true, unadmittedPorts: [] };
  const { run, held } = gate(situation, stack, { steps, waitsForAws }, { ...usual, ...facts });
  return { run: run.map((step) => step.do), held };
}

const ALL = ['setTargets', 'modifyListener', 'revoke'];
const TARGETS = ['setTargets'];
const PAUSED = { policies: { pauseRepair: true } };

it.each([
  ['observeOnly', { may: { write: false } }, []],
  ['resync', { may: { trustLedger: false } }, TARGETS],
  ['noValidBlueprint', { stack: { inferred: true } }, TARGETS],
  ['absent', { record: { absentSince: 1 } }, TARGETS],
  ['repairPaused', { ...PAUSED, stack: { drifted: true } }, TARGETS],
  ['tagsChanged', { stack: { disowned: ['another part'] } }, TARGETS],
  ['superseded', { stack: { phase: 'outgoing' } }, TARGETS],
  ['auditPending', { facts: { auditWaits: true } }, TARGETS],
  ['noBackendGroup', { facts: { hasBackendGroup: false } }, TARGETS],
  ['targetsNotAdmitted', { facts: { unadmittedPorts: [80] } }, TARGETS],
  ['staleView', { stack: { unsure: true } }, ['setTargets', 'modifyListener']],
  ['zoneSettling', { only: 5 }, [...ALL, 'setSubnets']],
  ['zoneSettling', { only: 4, stack: { subnetsSettleAt: Number.MAX_VALUE } }, ALL],
  ['awsPending', { waitsForAws: true }, ALL],
])('names %s, and lets through what is safe meanwhile', (hold, given, run) => {
  expect(gated(given)).toEqual({ run, held: [hold] });
});

it.each([
  ['when nothing is in the way', {}, ALL],
  ['of an edit while repair is paused', PAUSED, ALL],
  ['when only targets change', { stack: { phase: 'outgoing' }, only: 1 }, TARGETS],
])('holds nothing back %s', (_when, given, run) => {
  expect(gated(given)).toEqual({ run, held: [] });
});

it('names every reason that applies', () => {
  const { held } = gated({ stack: { unsure: true }, record: { absentSince: 1 } });
  expect(held).toEqual(['absent', 'staleView']);
});

it('has every reason explained in the manual', () => {
  const manual = readFileSync('docs/operations.md', 'utf8').split('### Why a change waits')[1];
  expect(Object.keys(HOLDS).filter((hold) => !manual.includes(`\`${hold}\``))).toEqual([]);
});
