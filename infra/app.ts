import { App } from 'aws-cdk-lib';
import { printableLines, printWarning } from '../lib/cli/common/terminal.js';
import { loadFleet } from '../lib/config/fleet.js';
import { InputError } from '../lib/config/input-error.js';
import { addFleetStacks } from './fleet-stacks.js';

try {
  const app = new App({ autoSynth: false });
  const fleet = loadFleet(String(app.node.tryGetContext('config') ?? 'fairlead.yaml'));
  for (const warning of fleet.warnings) printWarning(warning);
  addFleetStacks(app, fleet, {
    account: process.env.CDK_DEFAULT_ACCOUNT,
    region: process.env.CDK_DEFAULT_REGION,
  });
  app.synth();
} catch (error) {
  if (!(error instanceof InputError)) throw error;
  process.stderr.write(`fairlead: ${printableLines(error.message)}\n`);
  process.exitCode = 1;
}
