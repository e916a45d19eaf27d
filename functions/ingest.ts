import { createIngestHandler } from '../lib/control/handlers/ingest/handler.js';
import { lambdaHandler } from '../lib/control/runtime/runtime.js';

export const handler = lambdaHandler(createIngestHandler);
