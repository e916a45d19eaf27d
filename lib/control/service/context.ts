import type { ServiceEvent } from '../../messages/replies.js';
import type { ServiceSnapshot } from '../../messages/snapshots.js';
import type { ServiceRecord, ServiceState, Stack } from '../../model/records.js';
import type { Policies, Problem } from '../../model/spec.js';
import type { StackIdentity } from '../../model/tags.js';
import type { Run } from '../runtime/run.js';

export type Lane = 'create' | 'writes' | 'targets';

/** One reconcile of one Service, and what it has to tell the owner so far. */
export interface Job {
  run: Run<ServiceRecord>;
  state: ServiceState;
  service: ServiceSnapshot;
  policies: Policies;
  /** The Service no longer wants a load balancer. */
  leaving: boolean;
  /** These make the condition false. */
  errors: Problem[];
  warnings: Problem[];
  /** Things that happened, each worth one Event. */
  events: Omit<ServiceEvent, 'version'>[];
  /** Why it is not ready yet, when nothing is wrong. */
  waitingFor?: Problem;
  /** The deletion protection that the Service asks for, '' if none. Absent: it cannot be told. */
  protection?: string;
  healthyPods?: string[];
  /** It has no blueprint yet, and will act once a snapshot shows the finalizer. */
  wantsFinalizer?: boolean;
  /** The part of the API budget that this run draws on, and whether it had to wait for it. */
  lane?: Lane;
  queued?: boolean;
  /** The claim still awaits its answer. */
  claimPending?: boolean;
  /** The revision of the claim that the shared key has been told of in this run. */
  claimRevision?: number;
  /** An audit was due and some stack could not be read yet. */
  auditPostponed?: boolean;
  /** The reason was a recent write. */
  auditWaits?: boolean;
}

export function stackIn(state: ServiceState, phase: Stack['phase']): Stack | undefined {
  return state.stacks.find((stack) => stack.phase === phase);
}

/** The stack whose hostname the Service shows, or last showed. */
export function publishedStack({ stacks, hostnames }: ServiceState): Stack | undefined {
  const hostname = hostnames.at(-1);
  return hostname
    ? stacks.find(({ view, takenBy }) => !takenBy && view.loadBalancer?.hostname === hostname)
    : undefined;
}

/** The stacks that follow the Service's edits. */
export function tended(state: ServiceState): Stack[] {
  return [stackIn(state, 'serving'), stackIn(state, 'incoming')].filter((s) => s !== undefined);
}

/** Whether its load balancer may be taking traffic, and so needs its targets kept current. */
export function isLive({ phase, blocked }: Stack): boolean {
  return phase === 'removing' ? blocked === true : phase !== 'retained';
}

/** False only once it is certain that the stack has no load balancer, or no listener on a shared one. */
export function mayHaveBalancer({ view, unsure, resources, blueprint }: Stack): boolean {
  const { host } = blueprint.spec;
  const onRecord = resources.some(({ kind }) => kind === (host ? 'listener' : 'loadBalancer'));
  const seen = host ? view.listeners.length > 0 : view.loadBalancer !== undefined;
  return seen || (unsure === true && onRecord);
}

/** Something of the load balancer's earlier owner is still to be released. */
export function owesEarlierOwner({ inheritedRules = [], takenFrom }: Stack): boolean {
  return inheritedRules.length > 0 || takenFrom !== undefined;
}

/** Fairlead's part in the Service is coming to an end. */
export function isEnding({ leaving, run }: Job): boolean {
  return leaving || run.cluster?.mode === 'released';
}

export function ownerOf({ run, service }: Job, life: number): StackIdentity {
  const { uid, namespace, name } = service;
  return { ...run.scope.identity, uid, namespace, name, life };
}

export function fail(job: Job, error: unknown, doing: string, into = job.errors): void {
  const problem = job.run.failed(error, doing);
  if (problem) into.push(problem);
}
