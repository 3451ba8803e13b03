/** Orders the titles that hold each word of a query: a start of a word first, then within one, then scattered letters. */
export function rank<T extends { title: string }>(items: readonly T[], query: string): T[] {
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  if (words.length === 0) return [...items];
  return items
    .map((item) => ({
      item,
      cost: words.reduce((sum, word) => sum + cost(item.title.toLowerCase(), word), item.title.length / 1000),
    }))
    .filter((entry) => entry.cost < Infinity)
    .sort((a, b) => a.cost - b.cost)
    .map(({ item }) => item);
}

function cost(title: string, word: string): number {
  if (` ${title}`.includes(` ${word}`)) return 0;
  if (title.includes(word)) return 1;
  let at = 0;
  for (const letter of word) {
    at = title.indexOf(letter, at) + 1;
    if (at === 0) return Infinity;
  }
  return 2;
}
