import { CONTROLLERS } from '../../migration/old-controllers.js';
import { crashTests } from './kill.js';

const FLOORS = { 'ccm-classic': 220, 'ccm-nlb': 250, 'in-tree-nlb': 200, 'lbc-nlb': 400 };

crashTests(
  CONTROLLERS.map((inherited) => [`adopting ${inherited}`, FLOORS[inherited], { inherited }]),
);
