export * from './describe-compute.js';
export * from './describe-network.js';
export * from './rules.js';
export * from './security-groups.js';
export * from './tags.js';
