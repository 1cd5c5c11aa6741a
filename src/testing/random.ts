import { hash } from "node:crypto";
import type { RandomSource } from "../kernel/random.ts";

export type SeededRandom = RandomSource & { draws: number };

/** The same bits for the same seed. Setting `draws` winds it back. */
export function seededRandom(seed: number | string): SeededRandom {
  const random: SeededRandom = Object.assign(
    () => hash("sha256", `${seed}/${random.draws++}`, "buffer").readBigUInt64BE(),
    {
      draws: 0,
    },
  );
  return random;
}
