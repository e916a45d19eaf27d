import { PLAIN } from '../wishes.js';
import { crashTests } from './kill.js';

const SHARED = { ...PLAIN, shared: true };

crashTests([
  ['joining a shared NLB', 280, { to: SHARED }],
  [
    'gaining a port of a shared NLB, and moving one to a new node port',
    200,
    { from: SHARED, to: { ports: [80, 53], portShift: 1 } },
  ],
  ['giving up a port of a shared NLB for another', 200, { from: SHARED, to: { ports: [53] } }],
  ['leaving a shared NLB', 160, { from: SHARED }],
]);
