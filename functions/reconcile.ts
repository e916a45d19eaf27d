import { createReconcileHandler } from '../lib/control/handlers/reconcile.js';
import { lambdaHandler } from '../lib/control/runtime/runtime.js';

export const handler = lambdaHandler(createReconcileHandler);
