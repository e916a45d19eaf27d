import { PLAIN } from '../wishes.js';
import { crashTests } from './kill.js';

crashTests([
  ['creating an NLB', 260, { to: PLAIN }],
  [
    'editing an NLB',
    180,
    { from: { ...PLAIN, ports: [80, 443] }, to: { ports: [80, 53], ranges: ['a'], portShift: 1 } },
  ],
  [
    "switching an NLB to the user's group",
    80,
    { from: PLAIN, to: { groups: 'narrow', legacy: false } },
  ],
  [
    'switching an NLB to a managed group',
    180,
    { from: { ...PLAIN, legacy: true, groups: 'narrow' }, to: { groups: 'managed' } },
  ],
  ['replacing an NLB', 250, { from: PLAIN, to: { scheme: 'internal', consent: true } }],
  ['deleting an NLB', 270, { from: PLAIN }],
]);
