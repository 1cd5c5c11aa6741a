import { randomBytes } from "node:crypto";

/** Gives 64 random bits. */
export type RandomSource = () => bigint;

export const systemRandom: RandomSource = () => randomBytes(8).readBigUInt64BE();

export function uuidV7(nowMs: number, random: RandomSource): string {
  return formatUuid(7, (BigInt(nowMs) << 16n) | (random() & 0xffffn), random());
}

/** 128 bits as a UUID, with the version and variant bits set. */
export function formatUuid(version: number, high: bigint, low: bigint): string {
  const bits = (((high & ~0xf000n) | (BigInt(version) << 12n)) << 64n) | (low & (2n ** 62n - 1n)) | (2n ** 63n);
  return bits
    .toString(16)
    .padStart(32, "0")
    .replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}
