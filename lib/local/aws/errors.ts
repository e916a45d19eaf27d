/** A refusal by the model. `code` is the wire code, which is not always the SDK's error name. */
export class AwsError extends Error {
  override readonly name = 'AwsError';

  constructor(
    readonly code: string,
    /** The message as AWS would send it. */
    readonly detail: string,
  ) {
    super(`${code}: ${detail}`);
  }
}

export function refuse(code: string, message: string): never {
  throw new AwsError(code, message);
}

export function ensure(condition: unknown, code: string, message: string): asserts condition {
  if (!condition) refuse(code, message);
}

export function hasRepeats(values: unknown[]): boolean {
  return new Set(values).size < values.length;
}

export function within(value: number | undefined, low: number, high: number): boolean {
  return value !== undefined && Number.isInteger(value) && value >= low && value <= high;
}
