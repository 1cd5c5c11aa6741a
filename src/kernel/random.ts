import { randomInt } from "node:crypto";

/** Gives 64 random bits. */
export type RandomSource = () => bigint;

// Unlike randomBytes, randomInt draws from a pool.
export const systemRandom: RandomSource = () => (BigInt(randomInt(2 ** 32)) << 32n) | BigInt(randomInt(2 ** 32));

export function uuidV7(nowMs: number, random: RandomSource): string {
  return formatUuid(7, (BigInt(nowMs) << 16n) | (random() & 0xffffn), random());
}

/** 128 bits as a UUID, with the version and variant bits set. */
export function formatUuid(version: number, high: bigint, low: bigint): string {
  const bits = (((high & ~0xf000n) | (BigInt(version) << 12n)) << 64n) | (low & (2n ** 62n - 1n)) | (2n ** 63n);
  const hex = bits.toString(16).padStart(32, "0");
  return [hex.slice(0, 8), hex.slice(8, 12), hex.slice(12, 16), hex.slice(16, 20), hex.slice(20)].join("-");
}
