import { createDeleteSecurityGroupHandler } from '../lib/control/handlers/delete-security-group.js';
import { lambdaHandler } from '../lib/control/runtime/runtime.js';

export const handler = lambdaHandler(createDeleteSecurityGroupHandler);
