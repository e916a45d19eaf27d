import { loadFleet, selectCluster } from '../../config/fleet.js';
import { InputError } from '../../config/input-error.js';
import { CONTROLLERS, clusterSettingsSchema } from '../../config/settings.js';
import { printLine, printWarning } from '../common/terminal.js';
import type { PlanOptions } from './command.js';
import { evaluate, type Planner, planOffline } from './evaluate.js';
import { type Inputs, readInputs } from './inputs.js';
import { renderReport } from './render.js';
import { FORMAT_VERSION, type Report, type ServiceReport } from './report.js';
import { serviceOf } from './services.js';

/** With no region, a certificate of any region passes. */
const ANY_CLUSTER = clusterSettingsSchema.parse({
  name: '',
  clusterId: '',
  region: '',
  vpcId: '',
  replaces: [...CONTROLLERS],
  nlbSecurityGroupMode: 'Managed',
  allowAdoption: true,
});

/** Returns the exit code. */
export async function runPlan(files: string[], options: PlanOptions): Promise<number> {
  checkOptions(options);
  const { cluster, planner } = await choosePlanner(options);
  const inputs = await readInputs(files);
  if (inputs.manifests.length + inputs.errors.length === 0) {
    throw new InputError(
      'the input holds no Kubernetes object. Check the path, or the command that feeds it.',
    );
  }
  const report: Report = {
    formatVersion: FORMAT_VERSION,
    cluster,
    live: options.live ?? false,
    ...(await planAll(inputs, planner)),
    skippedFiles: inputs.skippedFiles,
    errors: inputs.errors,
  };
  // Both forms escape control characters, which leaves JSON valid.
  const lines = options.json ? JSON.stringify(report, null, 2).split('\n') : renderReport(report);
  for (const line of lines) printLine(line);
  const refused = report.services.some(({ outcome }) => outcome === 'refused');
  return refused || report.errors.length > 0 ? 1 : 0;
}

function checkOptions(options: PlanOptions): void {
  const { config, cluster, live, profile, centralProfile, region, awsEndpoint } = options;
  if (config === undefined && (live || cluster !== undefined)) {
    throw new InputError(
      `${live ? '--live' : '--cluster'} needs --config. Name your fairlead.yaml.`,
    );
  }
  if (!live && (profile ?? centralProfile ?? region ?? awsEndpoint) !== undefined) {
    throw new InputError('the options for reaching AWS need --live. Add it.');
  }
}

async function choosePlanner(
  options: PlanOptions,
): Promise<{ cluster: string | null; planner: Planner }> {
  if (options.config === undefined) {
    return { cluster: null, planner: (service) => planOffline(service, ANY_CLUSTER) };
  }
  const fleet = loadFleet(options.config);
  for (const warning of fleet.warnings) printWarning(warning);
  const cluster = selectCluster(fleet, options.cluster);
  const { settings } = cluster;
  if (options.live) {
    // The AWS SDK is slow to load, and an offline plan needs none of it.
    const { livePlanner } = await import('./live.js');
    return { cluster: settings.name, planner: await livePlanner(cluster, fleet, options) };
  }
  return { cluster: settings.name, planner: (service) => planOffline(service, settings) };
}

async function planAll(
  { manifests }: Inputs,
  planner: Planner,
): Promise<Pick<Report, 'services' | 'skippedKinds'>> {
  const services: ServiceReport[] = [];
  const skipped = new Map<string, number>();
  for (const manifest of manifests) {
    const written = serviceOf(manifest);
    if (written) {
      services.push(await evaluate(written, manifest.file, planner));
    } else {
      const kind = String(manifest.object.kind).slice(0, 63);
      skipped.set(kind, (skipped.get(kind) ?? 0) + 1);
    }
  }
  return { services, skippedKinds: [...skipped].map(([kind, count]) => ({ kind, count })) };
}
