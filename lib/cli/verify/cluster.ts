import { InputError } from '../../config/input-error.js';
import type { KubeService, ObjectName } from '../../forwarder/kube-objects.js';
import { kubeconfigAccess } from '../../forwarder/kubernetes/access.js';
import { ApiClient, type ApiRequest } from '../../forwarder/kubernetes/api-client.js';
import { reasonOf } from '../../forwarder/ports.js';

/** What the acceptance run does in a cluster. */
export interface TestedCluster {
  /** The UID of `kube-system`. */
  uid(): Promise<string | undefined>;
  create(manifest: { metadata: ObjectName }): Promise<KubeService>;
  get(service: ObjectName): Promise<KubeService | undefined>;
  /** Does nothing if there is no such Service. */
  remove(service: ObjectName): Promise<void>;
}

export async function openCluster(kubeconfig: string): Promise<TestedCluster & { close(): void }> {
  const access = await kubeconfigAccess(kubeconfig).catch((cause: unknown) => {
    throw new InputError(reasonOf(cause), { cause });
  });
  const client = new ApiClient(access);
  const refused = (cause: unknown): never => {
    throw new InputError(`the API server ${access.server}: ${reasonOf(cause)}`, { cause });
  };
  const ifPresent = <Found>(request: ApiRequest): Promise<Found | undefined> =>
    client.jsonIfPresent<Found>(request).catch(refused);
  const services = ({ namespace }: ObjectName): string =>
    `/api/v1/namespaces/${encodeURIComponent(namespace)}/services`;
  const pathOf = (service: ObjectName): string => `${services(service)}/${service.name}`;
  return {
    async uid() {
      const path = '/api/v1/namespaces/kube-system';
      return (await ifPresent<Pick<KubeService, 'metadata'>>({ path }))?.metadata.uid;
    },
    create: (body) =>
      client
        .json<KubeService>({ method: 'POST', path: services(body.metadata), body })
        .catch(refused),
    get: (service) => ifPresent({ path: pathOf(service) }),
    async remove(service) {
      await ifPresent({ method: 'DELETE', path: pathOf(service) });
    },
    close: () => client.close(),
  };
}
