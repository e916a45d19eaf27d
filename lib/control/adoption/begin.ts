/** Begins to take a load balancer over. It goes on record first, and is then tagged. */

import type { Ledger } from '../../ledger/ledger.js';
import { FINALIZER } from '../../messages/names.js';
import { buildSpec } from '../../model/build-spec.js';
import { PROGRESS } from '../../model/conditions.js';
import { nameInArn } from '../../model/names.js';
import { type Observed, sortedSet } from '../../model/observed.js';
import { checkAdoptionAllowed } from '../../model/policies.js';
import type { Adoption } from '../../model/records.js';
import { LBC_TAG, TAG } from '../../model/tags.js';
import { fail, type Job, mayHaveBalancer, stackIn } from '../service/context.js';
import { observerFor } from '../service/observe.js';
import { observeOnly } from '../service/problems.js';
import { findCandidate } from './candidate.js';
import { finishAdoption } from './finish.js';

const LBC_GATE = 'target-health.elbv2.k8s.aws/';

/** A binding has its target group's name, and its readiness gate has the binding's. */
export function adoptionOf(from: Adoption['from'], life: number, view: Observed): Adoption {
  const bindings = [
    ...view.targetGroups.filter(({ tags }) => LBC_TAG.stack in tags).map(({ name }) => name),
    ...view.listeners.flatMap(({ tags }) => tags[TAG.binding] ?? []),
  ];
  return { from, life, gates: sortedSet(bindings).map((name) => LBC_GATE + name) };
}

/** False while the Service waits to adopt, or cannot: it must then get no load balancer of its own. */
export async function beginAdoption(job: Job): Promise<boolean> {
  const { run, state, service, policies } = job;
  const { settings } = run;
  warnIfIgnored(job);
  const replacing = state.row !== undefined || state.stacks.some(mayHaveBalancer);
  if (!policies.adopt || stackIn(state, 'serving') || replacing || state.pending) return true;
  const forbidden = checkAdoptionAllowed(service, settings);
  job.errors.push(...forbidden);
  if (forbidden.length > 0) return false;

  try {
    const life = state.lives + 1;
    const { deployment } = run.scope.runtime;
    const ledgerOf = (cluster: string): Ledger => run.scope.ledger.of(cluster);
    const adopter = { ...observerFor(job, life), deployment, settings, service, ledgerOf };
    const found = await findCandidate(adopter, policies.adopt, life);
    if (!found) return true;
    const { stack, from } = found;
    const name = stack.view.loadBalancer?.name;
    const { errors } = buildSpec(service, {
      row: stack.blueprint.spec.row,
      settings,
      existing: stack.blueprint,
    });
    job.errors.push(...errors, ...(settings.observeOnly ? [observeOnly([`adopt ${name}`])] : []));
    if (job.errors.length > 0) return false;
    job.wantsFinalizer = true;
    job.waitingFor = { reason: PROGRESS.adopting, message: `Taking over ${name}.` };
    if (!service.finalizers.includes(FINALIZER)) return false;

    // What a new Service asks of a load balancer that it has never had is a change, and is made.
    const heldBack = service.hostnames.length > 0 && from !== 'fairlead' ? undefined : [];
    const adoption = { ...adoptionOf(from, life, stack.view), heldBack };
    Object.assign(state, { lives: life, row: stack.blueprint.spec.row, adoption });
    state.hostnames = [...state.hostnames, stack.view.loadBalancer?.hostname ?? ''];
    state.stacks.push(stack);
    await run.save();
    return await finishAdoption(job, stack);
  } catch (error) {
    fail(job, error, 'adopt the load balancer');
    return false;
  }
}

function warnIfIgnored({ state, policies: { adopt }, warnings }: Job): void {
  const name = stackIn(state, 'serving')?.view.loadBalancer?.name;
  if (typeof adopt !== 'string' || !name || name === nameInArn(adopt)) return;
  warnings.push({
    reason: 'NoEffect',
    message: `fairlead.dev/adopt has no effect, since the Service already has ${name}. Remove it; or, to adopt ${nameInArn(adopt)}, put it on a new Service.`,
  });
}
