// Freezes what this release writes in the ledger. See test/fleet/record-moments.ts.
import { rmSync } from 'node:fs';
import { pathToFileURL } from 'node:url';
import { bundle } from '../test/simulation/bundle.js';

const file = await bundle('test/fleet/record-moments.ts');
await import(pathToFileURL(file)).finally(() => rmSync(file));
