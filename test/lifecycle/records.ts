/** Real records, in every phase, for the pure functions to be asked about. */
import { readdirSync, readFileSync } from 'node:fs';
import { clusterSettingsSchema } from '../../lib/config/settings.js';
import { timings } from '../../lib/config/timings.js';
import { servicePermissions } from '../../lib/lifecycle/permissions.js';
import { isLeaving } from '../../lib/lifecycle/phases.js';
import { readPolicies } from '../../lib/model/policies.js';

const FOLDER = 'test/fixtures/releases/0.1-moments';

export const MOMENTS = readdirSync(FOLDER).map((file) => file.replace(/\.json$/, ''));

/** One for each Service of that moment. `may` takes permissions away. */
export function situationsAt(moment, may = {}) {
  const { at, settings, items } = JSON.parse(readFileSync(`${FOLDER}/${moment}.json`, 'utf8'));
  const cluster = { name: 'prod', clusterId: 'prod', region: 'us-east-1', vpcId: 'vpc-1' };
  const all = { trustLedger: true, manage: true, write: true, remove: true };
  return items
    .filter(({ key, record }) => key.startsWith('service#') && record.service)
    .map(({ record }) => ({
      record,
      service: record.service,
      state: record.state,
      policies: readPolicies(record.service),
      leaving: isLeaving(record),
      may: servicePermissions({ ...all, ...may }, record, undefined),
      settings: clusterSettingsSchema.parse({ ...cluster, ...settings }),
      identity: { deployment: 'fairlead', cluster: 'prod', clusterId: 'prod' },
      timings: timings(),
      now: () => at,
    }));
}
