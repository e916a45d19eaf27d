import { PLAIN } from '../wishes.js';
import { crashTests } from './kill.js';

const CLASSIC = { ...PLAIN, classic: true };

crashTests([
  ['creating a Classic ELB', 250, { to: CLASSIC }],
  [
    'editing a Classic ELB',
    75,
    { from: CLASSIC, to: { ports: [80, 443], tls: true, ranges: ['a'] } },
  ],
  ["switching a Classic ELB to the user's group", 180, { from: CLASSIC, to: { groups: 'narrow' } }],
  [
    'replacing a Classic ELB with another',
    210,
    { from: CLASSIC, to: { scheme: 'internal', consent: true } },
  ],
  [
    'replacing a Classic ELB with an NLB',
    230,
    { from: CLASSIC, to: { classic: false, legacy: true, consent: true } },
  ],
  ['deleting a Classic ELB', 230, { from: CLASSIC }],
]);
