import { closeSync, openSync, readSync } from 'node:fs';
import { InputError } from './input-error.js';

export const TEXT_FILE_LIMIT_BYTES = 32 * 1024 * 1024;

const READ_PROBLEMS = new Map([
  ['ENOENT', 'there is no such file. Check the path.'],
  ['ENOTDIR', 'there is no such file. Check the path.'],
  ['EISDIR', 'this is a folder. Name a file.'],
  ['EACCES', 'permission to read it was denied.'],
]);

/** Text as editors and shells save it, with `\n` line ends and no byte order mark. */
export function decodeText(buffer: Uint8Array, source = 'the input'): string {
  const text = decode(buffer, source);
  if (text.includes('\0')) {
    throw new InputError(`${source}: this is not a text file. Save it as UTF-8.`);
  }
  // Byte order marks also appear at the start of a line, where files were joined.
  return text.replace(/\r*\n|\r/g, '\n').replace(/^\ufeff+/gm, '');
}

/** Also reads pipes, whose size is not known beforehand. */
export function readTextFile(path: string, limitBytes = TEXT_FILE_LIMIT_BYTES): string {
  return decodeText(readLimited(path, limitBytes), path);
}

function decode(buffer: Uint8Array, source: string): string {
  const encoding = encodingOf(buffer);
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(buffer);
  } catch (cause) {
    // What is not UTF-8 is nearly always Windows' legacy encoding, with an accent in a comment.
    if (encoding === 'utf-8') return new TextDecoder('windows-1252').decode(buffer);
    throw new InputError(`${source}: this is not valid UTF-16. Save it as UTF-8.`, { cause });
  }
}

function encodingOf([first, second]: Uint8Array): string {
  if ((first === 0xff && second === 0xfe) || (first && second === 0)) return 'utf-16le';
  if ((first === 0xfe && second === 0xff) || (first === 0 && second)) return 'utf-16be';
  return 'utf-8';
}

function readLimited(path: string, limitBytes: number): Buffer {
  const chunks: Buffer[] = [];
  let total = 0;
  let descriptor: number | undefined;
  try {
    descriptor = openSync(path, 'r');
    while (total <= limitBytes) {
      const chunk = Buffer.allocUnsafe(64 * 1024);
      const count = readSync(descriptor, chunk);
      if (count === 0) return Buffer.concat(chunks);
      chunks.push(chunk.subarray(0, count));
      total += count;
    }
  } catch (cause) {
    const { code = '', message } = cause as NodeJS.ErrnoException;
    throw new InputError(`${path}: ${READ_PROBLEMS.get(code) ?? message}`, { cause });
  } finally {
    if (descriptor !== undefined) closeSync(descriptor);
  }
  throw new InputError(
    `${path}: the file is larger than the limit of ${limitBytes} bytes. Check that it is the right one.`,
  );
}
