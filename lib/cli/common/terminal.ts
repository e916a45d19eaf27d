/** Control characters, line separators, and the marks that reverse the direction of text. */
const UNPRINTABLE = /[\p{Cc}\p{Zl}\p{Zp}\p{Bidi_Control}]/gu;

/** Users' text on one line, unable to move the cursor or to pass for our own output. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => {
    if (character === '\n') return '\\n';
    if (character === '\t') return '\\t';
    return `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`;
  });
}

/** The same, for a message whose line breaks are ours. */
export function printableLines(text: string): string {
  return text.split('\n').map(printable).join('\n');
}

export function printLine(line = ''): void {
  process.stdout.write(`${printable(line)}\n`);
}

export function printWarning(message: string): void {
  process.stderr.write(`fairlead: warning: ${printable(message)}\n`);
}
