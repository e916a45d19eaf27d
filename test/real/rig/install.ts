import { findPrograms } from './programs.js';

/** Before any test file, so that two never install the same program at once. They say what is missing. */
export default function install() {
  findPrograms(undefined, { warn() {} });
}
