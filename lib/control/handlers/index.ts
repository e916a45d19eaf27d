export { createDeleteSecurityGroupHandler } from './delete-security-group.js';
export { createIngestHandler } from './ingest/handler.js';
export { createReconcileHandler } from './reconcile.js';
export { createSweepHandler } from './sweep/handler.js';
