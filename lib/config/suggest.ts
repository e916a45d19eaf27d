import { distance } from 'fastest-levenshtein';

const LONGEST_WORD = 256;

/** The candidate that `word` is most likely a typo for, if any is near enough to be worth naming. */
export function closest(word: string, candidates: Iterable<string>): string | undefined {
  if (word.length > LONGEST_WORD) return undefined;
  const typed = simplify(word);
  // Capped, or a long shared prefix would make every annotation look like every other.
  let limit = Math.min(3, Math.ceil(typed.length / 3));
  let best: string | undefined;
  for (const candidate of candidates) {
    const edits = distance(typed, simplify(candidate));
    if (edits <= limit) {
      best = candidate;
      limit = edits - 1;
    }
  }
  return best;
}

function simplify(word: string): string {
  return word.toLowerCase().replace(/[-_\s]/g, '');
}
