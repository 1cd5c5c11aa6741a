type ViewClass = new (buffer: ArrayBuffer) => ArrayBufferView;

const VIEWS: Record<string, ViewClass> = {
  Uint8Array,
  Uint8ClampedArray,
  Int8Array,
  Uint16Array,
  Int16Array,
  Uint32Array,
  Int32Array,
  Float32Array,
  Float64Array,
  BigUint64Array,
  BigInt64Array,
  DataView,
};
/** Keeps each call under the limit on the number of arguments. */
const CHUNK_BYTES = 8192;

export function encodeBytes(value: ArrayBuffer | ArrayBufferView): { type: string; base64: string } {
  const bytes = ArrayBuffer.isView(value)
    ? new Uint8Array(value.buffer, value.byteOffset, value.byteLength)
    : new Uint8Array(value);
  let binary = "";
  for (let at = 0; at < bytes.length; at += CHUNK_BYTES) {
    binary += Reflect.apply(String.fromCharCode, null, bytes.subarray(at, at + CHUNK_BYTES));
  }
  const isBuffer = globalThis.Buffer?.isBuffer(value);
  return { type: isBuffer ? "Buffer" : Reflect.get(value, Symbol.toStringTag), base64: btoa(binary) };
}

/** A Buffer, or a view that this runtime lacks, comes back as a Uint8Array where its class does not exist. */
export function decodeBytes(type: string, base64: string): ArrayBuffer | ArrayBufferView {
  const binary = atob(base64);
  const bytes = new Uint8Array(binary.length);
  for (let at = 0; at < binary.length; at++) bytes[at] = binary.charCodeAt(at);
  if (type === "ArrayBuffer") return bytes.buffer;
  if (type === "Buffer") return globalThis.Buffer?.from(bytes.buffer) ?? bytes;
  const View = Object.hasOwn(VIEWS, type) ? VIEWS[type] : undefined;
  return View ? new View(bytes.buffer) : bytes;
}
