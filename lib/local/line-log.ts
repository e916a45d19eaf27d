import type { Log } from '../control/runtime/runtime.js';

/** A log of single lines. Only warnings and errors are written unless it is `verbose`. */
export function lineLog(write: (line: string) => void, verbose = false): Log {
  const level =
    (name: string, shown: boolean): Log['info'] =>
    (message, fields) => {
      if (shown) write(`${name}: ${message} ${JSON.stringify(fields, describeErrors)}`);
    };
  return {
    debug: level('debug', false),
    info: level('info', verbose),
    warn: level('warning', true),
    error: level('error', true),
  };
}

function describeErrors(_key: string, value: unknown): unknown {
  return value instanceof Error ? `${value.name}: ${value.message}` : value;
}
