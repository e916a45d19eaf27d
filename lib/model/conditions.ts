import type { Problem } from './spec.js';

/** Reasons of a false `LoadBalancerReady` that need nobody's help, unless they last. */
export const PROGRESS = {
  provisioning: 'Provisioning',
  waitingForNodes: 'WaitingForNodes',
  queued: 'Queued',
  adopting: 'Adopting',
  updating: 'Updating',
  deleting: 'Deleting',
} as const;

export const PROGRESS_REASONS: string[] = Object.values(PROGRESS);

export const NOT_HEALTHY: Problem = {
  reason: 'TargetsNotHealthy',
  message:
    'New targets have not turned healthy in ten minutes, so a readiness gate stays shut or traffic stays where it was. Check the health check annotations and the application; fairlead explain shows each target.',
};
