import { type Command, Option } from 'commander';
import type { Scheme } from '../../model/spec.js';
import {
  type CommonOptions,
  nonEmpty,
  timeoutOption,
  withConnection,
  YES,
} from '../common/options.js';

interface VerifyOptions extends CommonOptions {
  timeout: number;
  kubeconfig: string;
  namespace: string;
  scheme: Scheme;
}

export function registerVerify(program: Command): void {
  const command = program
    .command('verify')
    .description(
      'create two test Services, check them in AWS, delete them, and check that nothing is left',
    )
    .argument('<cluster>')
    .requiredOption('--kubeconfig <file>', 'its current context must be this cluster', nonEmpty)
    .option('--namespace <name>', 'where the Services go', nonEmpty, 'default')
    .addOption(
      new Option('--scheme <scheme>', 'of the load balancers')
        .choices(['internal', 'internet-facing'])
        .default('internal'),
    )
    .addOption(timeoutOption('20m'))
    .option(...YES);
  withConnection(command).action(async (cluster: string, options: VerifyOptions) => {
    const { operate, interruptions } = await import('../common/operate.js');
    const { openCluster } = await import('./cluster.js');
    const { verify } = await import('./run.js');
    const kube = await openCluster(options.kubeconfig);
    const verification = { ...options, timeoutMs: options.timeout, interruptions };
    await operate(options, (operator) => verify(operator, cluster, kube, verification)).finally(
      kube.close,
    );
  });
}
