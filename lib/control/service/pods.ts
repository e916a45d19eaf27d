/** A Service's pods: what their gates mean, and where their addresses live. */
import { readAddresses } from '../../aws/instances.js';
import { isLive } from '../../lifecycle/phases.js';
import type { RunReport } from '../../lifecycle/report.js';
import type { EndpointSnapshot, SliceSnapshot } from '../../messages/snapshots.js';
import type { NodeInstance } from '../../model/cluster-records.js';
import type { AddressFacts } from '../../model/records.js';
import type { Blueprint } from '../../model/spec.js';
import { podsOf, takesTraffic } from '../../model/targets.js';
import { type Context, fail } from './context.js';

function mapEndpoints(
  slices: SliceSnapshot[],
  change: (endpoint: EndpointSnapshot) => EndpointSnapshot,
): SliceSnapshot[] {
  return slices.map((slice) => ({ ...slice, endpoints: slice.endpoints.map(change) }));
}

/** Afterwards `gate` stands for all the gates that Fairlead opens, and is absent if there is none. */
function withOwnGates(slices: SliceSnapshot[], inherited: string[]): SliceSnapshot[] {
  return mapEndpoints(slices, ({ gate, ...endpoint }) => {
    const states = [gate?.open, ...inherited.map((type) => gate?.others?.[type])].filter(
      (open) => open !== undefined,
    );
    return gate && states.length > 0
      ? { ...endpoint, gate: { ...gate, open: !states.includes(false) } }
      : endpoint;
  });
}

/**
 * If most registered pods turn unready at once, they stay targets for a moment. Their nodes may have
 * only lost the API server, which keeps them as targets too, but the report of the nodes comes later.
 */
function withGrace(context: Context, slices: SliceSnapshot[]): SliceSnapshot[] {
  const { run, state } = context;
  const groups = state.stacks.filter(isLive).flatMap(({ view }) => view.targetGroups);
  const registered = new Set(groups.flatMap(({ targets }) => targets.map(({ id }) => id)));
  const fallen = (endpoint: EndpointSnapshot): boolean =>
    registered.has(endpoint.address) && !endpoint.terminating && !takesTraffic(endpoint);
  const addresses = new Set(
    slices.flatMap(({ endpoints }) => endpoints.filter(fallen).map(({ address }) => address)),
  );
  state.unreadySince =
    addresses.size * 2 > registered.size ? (state.unreadySince ?? run.now()) : undefined;
  const until = (state.unreadySince ?? Number.NEGATIVE_INFINITY) + run.timings.unreadyGrace;
  if (until <= run.now()) return slices;
  run.requeueAt(until);
  return mapEndpoints(slices, (endpoint) =>
    fallen(endpoint) ? { ...endpoint, ready: true } : endpoint,
  );
}

export function prepareSlices(context: Context): SliceSnapshot[] {
  const { record, state } = context;
  return withGrace(context, withOwnGates(record.slices, state.adoption?.gates ?? []));
}

/**
 * Each address is looked up once. While a Service's pods have always had their node's group, and
 * the node has no other, a new pod is taken to have it too; the audit looks at every one.
 */
export async function locatePods(
  context: Context,
  report: RunReport,
  blueprints: Blueprint[],
  slices: SliceSnapshot[],
  instances: NodeInstance[],
): Promise<void> {
  const { run, state } = context;
  const pods = new Map(
    blueprints.flatMap(({ spec }) => podsOf(spec, slices)).map((pod) => [pod.address, pod]),
  );
  const nodes = new Map(pods.size > 0 ? instances.map((node) => [node.name, node]) : []);
  const nodeOf = ({ node }: EndpointSnapshot): NodeInstance | undefined => nodes.get(node ?? '');
  const known = state.addresses;
  const remembered = (pod: EndpointSnapshot): AddressFacts | undefined => {
    const facts = known[pod.address];
    if (run.audit) return undefined;
    if (facts) return facts.group || facts.outsideVpc ? facts : undefined;
    return state.podsShareNodeGroup && nodeOf(pod)?.uniform
      ? { group: nodeOf(pod)?.group }
      : undefined;
  };

  const unknown = [...pods.values()].filter((pod) => !remembered(pod));
  const read = await readAddresses(run.cloud, run.settings, unknown, instances, known).catch(
    (error) => {
      // A new pod must be placed before old ones leave; but if none is new, those that have gone can go.
      if (unknown.some(({ address }) => !known[address])) throw error;
      fail(context, report.errors, error, "look up the pods' security groups");
      return known;
    },
  );
  state.addresses = Object.fromEntries(
    [...pods].map(([address, pod]) => [address, read[address] ?? remembered(pod) ?? {}]),
  );
  if (unknown.length > 0) {
    state.podsShareNodeGroup = [...pods].every(([address, pod]) => {
      const group = state.addresses[address]?.group;
      return group !== undefined && group === nodeOf(pod)?.group;
    });
  }
  if (Object.values(state.addresses).some(({ problem }) => problem)) run.retryLater();
}
