import { Stack } from 'aws-cdk-lib';
import { ManagedPolicy, PolicyStatement } from 'aws-cdk-lib/aws-iam';
import type { Construct } from 'constructs';
import { operatorStatements } from '../lib/cli/common/permissions.js';
import { infrastructureNames } from '../lib/config/names.js';
import { acknowledge } from './acknowledge.js';

/** Managed policies for the `fairlead` commands. The stack attaches them to no role or user. */
export function operatorPolicies(
  scope: Construct,
  deployment: string,
): Record<'read' | 'change', ManagedPolicy> {
  const { partition, region, account } = Stack.of(scope);
  const statements = operatorStatements({ deployment, partition, region, account });
  const policy = (level: 'read' | 'change'): ManagedPolicy => {
    const made = new ManagedPolicy(scope, `Operator-${level}`, {
      managedPolicyName: infrastructureNames(deployment).operatorPolicy(level),
      statements: statements[level].map((statement) => PolicyStatement.fromJson(statement)),
    });
    acknowledge(
      made,
      'IAM5',
      "Each wildcard stands for this deployment's clusters, or its stack's ID.",
    );
    return made;
  };
  return { read: policy('read'), change: policy('change') };
}
