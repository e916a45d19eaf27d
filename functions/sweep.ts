import { createSweepHandler } from '../lib/control/handlers/sweep/handler.js';
import { lambdaHandler } from '../lib/control/runtime/runtime.js';

export const handler = lambdaHandler(createSweepHandler);
