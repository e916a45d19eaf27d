import type { CertificateStatus } from '@aws-sdk/client-acm';
import type { InstanceStateName } from '@aws-sdk/client-ec2';
import type { LoadBalancerStateEnum } from '@aws-sdk/client-elastic-load-balancing-v2';
import { addressAt } from '../ec2/cidr.js';
import { removeInterface } from '../ec2/interfaces.js';
import { createGroup } from '../ec2/security-groups.js';
import type { State } from '../state.js';
import { type Tags, toPairs, unlessEmpty } from '../values.js';
import * as compute from './compute.js';
import * as network from './network.js';

export interface SecurityGroupSeed {
  id?: string;
  vpcId: string;
  name?: string;
  tags?: Tags;
}

export interface CertificateSeed {
  /** An ACM or IAM certificate's. */
  arn?: string;
  domain?: string;
  status?: CertificateStatus;
}

/** The rest of the account: changes that are seen at once. Methods that add return the ID. */
export class Seeder {
  readonly #state: State;

  constructor(state: State) {
    this.#state = state;
  }

  vpc(seed: network.VpcSeed = {}): string {
    return this.#run((state) => network.seedVpc(state, seed));
  }

  subnet(seed: network.SubnetSeed): string {
    return this.#run((state) => network.seedSubnet(state, seed));
  }

  /** Seeding an ID again replaces the list. */
  prefixList(seed: network.PrefixListSeed): string {
    return this.#run((state) => network.seedPrefixList(state, seed));
  }

  /** It has the default outbound rules. Add others with `model.call`. */
  securityGroup({ id, vpcId, name, tags = {} }: SecurityGroupSeed): string {
    return this.#run((state) => {
      network.expectSeed(!state.groups.get(id), `${id} exists already`);
      const GroupName = name ?? `group-${state.newSuffix()}`;
      const input = { VpcId: vpcId, GroupName, Description: GroupName };
      const { GroupId } = createGroup(state, input, id);
      state.groups.update(GroupId, { Tags: unlessEmpty(toPairs(tags)) });
      return GroupId;
    });
  }

  instance(seed: compute.InstanceSeed): compute.SeededInstance {
    return this.#run((state) => compute.seedInstance(state, seed));
  }

  /** Stops, starts or terminates. Termination removes the instance's interfaces. */
  setInstanceState(id: string, name: InstanceStateName): void {
    this.#run((state) => compute.setInstanceState(state, id, name));
  }

  /** Replaces the groups of an interface, or of every interface of an instance. */
  setGroups(instanceOrInterfaceId: string, groups: string[]): void {
    this.#run((state) => compute.setGroups(state, instanceOrInterfaceId, groups));
  }

  /** Gives an instance a pod's address, a delegated prefix, or a free address of a family. */
  podAddress(instanceId: string, addressOrFamily = 'ipv4'): string {
    return this.#run((state) => compute.seedPodAddress(state, instanceId, addressOrFamily));
  }

  /** Takes back what `podAddress` gave, in one VPC or in all. */
  releaseAddress(address: string, vpcId?: string): void {
    this.#run((state) => compute.releaseAddress(state, address, vpcId));
  }

  /** A pod's own interface, or a foreign one that holds a security group. */
  networkInterface(seed: compute.InterfaceSeed): string {
    return this.#run((state) => compute.seedInterface(state, seed));
  }

  removeNetworkInterface(id: string): void {
    this.#run((state) => removeInterface(state, id));
  }

  /** Seeding an ARN again replaces the certificate. */
  certificate({ arn, domain = 'example.com', status = 'ISSUED' }: CertificateSeed = {}): string {
    return this.#run((state) => {
      const uuid = () =>
        (state.newSuffix() + state.newSuffix()).replace(/(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
      const CertificateArn = arn ?? state.arn('acm', `certificate/${uuid()}`);
      return state.certificates.put(CertificateArn, {
        CertificateArn,
        DomainName: domain,
        SubjectAlternativeNames: [domain],
        Status: status,
        Type: 'AMAZON_ISSUED',
        CreatedAt: new Date(state.time.now),
      }).CertificateArn;
    });
  }

  elasticIp({ id, tags = {} }: { id?: string; tags?: Tags } = {}): string {
    return this.#run((state) => {
      const AllocationId = id ?? state.newId('eipalloc');
      network.expectSeed(!state.elasticIps.get(id), `${id} exists already`);
      const PublicIp = addressAt('198.18.0.0/15', BigInt(state.elasticIps.size + 1));
      const Tags = unlessEmpty(toPairs(tags));
      state.elasticIps.put(AllocationId, { AllocationId, PublicIp, Domain: 'vpc', Tags });
      return AllocationId;
    });
  }

  /** It has active endpoints, so it blocks the load balancer's deletion and the removal of a subnet. */
  endpointService(loadBalancerArn: string): string {
    return this.#run((state) => {
      network.expectSeed(state.loadBalancers.get(loadBalancerArn), 'no such load balancer');
      const id = state.newId('vpce-svc');
      return state.endpointServices.put(id, { id, loadBalancerArn }).id;
    });
  }

  removeEndpointService(id: string): void {
    this.#run((state) => state.endpointServices.delete(id));
  }

  setLoadBalancerState(arn: string, Code: LoadBalancerStateEnum, Reason?: string): void {
    this.#run((state) => {
      const row = state.loadBalancers.get(arn);
      network.expectSeed(row, 'no such load balancer');
      state.loadBalancers.update(arn, { shape: { ...row.shape, State: { Code, Reason } } });
    });
  }

  /** Whether the application at this instance ID or address answers its health checks. */
  setTargetHealthy(targetId: string, healthy: boolean): void {
    this.#run((state) => {
      if (healthy) state.failingTargets.delete(targetId);
      else state.failingTargets.add(targetId);
      state.time.version++;
    });
  }

  #run<Result>(work: (state: State) => Result): Result {
    return this.#state.time.run('exact', () => work(this.#state));
  }
}
