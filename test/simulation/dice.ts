/** Every choice of one simulation, from its seed. */
export function diceFor(seed) {
  let state = Math.imul(seed, 0x9e3779b1) >>> 0;
  const fraction = () => {
    state = (Math.imul(state, 1664525) + 1013904223) >>> 0;
    return (Math.imul(state ^ (state >>> 15), 0x85ebca6b) >>> 0) / 2 ** 32;
  };
  const below = (count) => Math.floor(fraction() * count);
  return {
    below,
    chance: (share) => fraction() < share,
    pick: (items) => items[below(items.length)],
    bits: () => (BigInt(below(2 ** 32)) << 32n) | BigInt(below(2 ** 32)),
  };
}
