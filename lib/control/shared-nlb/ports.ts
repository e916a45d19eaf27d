/** Ports of a shared NLB are claimed in the ledger, across clusters, before any listener is made. */
import { DELETE, KEEP, Ledger } from '../../ledger/ledger.js';
import { without } from '../../model/observed.js';
import type { ServiceState } from '../../model/records.js';
import type { LoadBalancerSpec } from '../../model/spec.js';
import type { Job } from '../service/context.js';
import { checkPortsAreFree, portTaken, readSharedNlb } from './read.js';

type Port = NonNullable<ServiceState['ports']>[number];

const keyOf = ({ host, port }: Port): string => `${host} ${port}`;
const ledgerOf = ({ run }: Job, host: string): Ledger =>
  new Ledger(run.scope.runtime.table, host, 'host');

function portsOf({ host, listeners }: LoadBalancerSpec): Port[] {
  return host ? listeners.map(({ port }) => ({ host, port })) : [];
}

/** The ports on which its stacks have, or may have, listeners. */
function listening({ stacks }: ServiceState): Port[] {
  return stacks.flatMap(
    ({
      blueprint: {
        spec: { host },
      },
      resources,
    }) =>
      host
        ? resources
            .filter(({ kind }) => kind === 'listener')
            .map(({ name }) => ({ host, port: Number(name) }))
        : [],
  );
}

/** Lowest first, stopping at the first that is held: of two that race for several, exactly one wins. */
export async function claimPorts(job: Job, spec: LoadBalancerSpec): Promise<void> {
  const { run, state, service } = job;
  const wanted = portsOf(spec);
  if (!spec.host) return;
  const fresh = without(wanted, listening(state), keyOf);
  // What the record knows of the NLB may be older than the withdrawal of its owner's consent.
  if (fresh.length > 0 && state.stacks.length > 0)
    await readSharedNlb(run.cloud, run.settings, service.namespace, spec.host);
  state.ports = [...without(state.ports ?? [], wanted, keyOf), ...wanted];
  await run.save();
  const claim = {
    cluster: run.settings.name,
    uid: service.uid,
    service: `${service.namespace}/${service.name}`,
  };
  for (const { host, port } of wanted) {
    const holder = await ledgerOf(job, host).update(`port#${port}`, (current) =>
      current ? KEEP : claim,
    );
    if (holder?.uid !== claim.uid || holder.cluster !== claim.cluster) {
      throw portTaken(port, host, `Service ${holder?.service} of cluster ${holder?.cluster}`);
    }
  }
  await checkPortsAreFree(
    run.cloud,
    spec.host,
    fresh.map(({ port }) => port),
  );
}

/** A port is given up only once its listener is certainly gone. */
export async function releasePorts(job: Job): Promise<void> {
  const { run, state, service } = job;
  if (!state.ports || run.resyncing) return;
  const blueprints = [
    state.pending,
    ...state.stacks.map(({ phase, blueprint }) => phase !== 'removing' && blueprint),
  ];
  const kept = [
    ...listening(state),
    ...blueprints.flatMap((blueprint) => (blueprint ? portsOf(blueprint.spec) : [])),
  ];
  const spare = without(state.ports, kept, keyOf);
  // What makes them spare goes on record first, or a crash could bring back a blueprint without its ports.
  if (spare.length > 0) await run.save();
  for (const { host, port } of spare) {
    await ledgerOf(job, host).update(`port#${port}`, (holder) =>
      holder?.uid === service.uid && holder.cluster === run.settings.name ? DELETE : KEEP,
    );
  }
  state.ports = spare.length < state.ports.length ? without(state.ports, spare, keyOf) : undefined;
}
