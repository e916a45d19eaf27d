export * from './instances.js';
export * from './listeners.js';
export * from './load-balancers.js';
export * from './placement.js';
export * from './policies.js';
export * from './settings.js';
