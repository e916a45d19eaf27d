/** How many items pass the test, in a list that is sorted so that those come first. */
export function bisect<Item>(sorted: readonly Item[], passes: (item: Item) => boolean): number {
  let [low, high] = [0, sorted.length];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if (passes(sorted[middle] as Item)) low = middle + 1;
    else high = middle;
  }
  return low;
}
