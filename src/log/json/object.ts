const KEY_ORDER = Symbol.for("keelson.keyOrder");

/** Assignment, except that `__proto__` is a key like any other. */
export function setOwn<T>(object: Record<string, T>, key: string, value: T): void {
  if (key !== "__proto__") object[key] = value;
  else Object.defineProperty(object, key, { value, writable: true, enumerable: true, configurable: true });
}

/** JavaScript moves keys such as "10" to the front. This notes the true order out of sight, for `keysInOrder`. */
export function objectInOrder<T>(entries: [string, T][]): Record<string, T> {
  const object = Object.fromEntries(entries);
  const keys = entries.map(([key]) => key);
  const moved = Object.keys(object).some((key, index) => key !== keys[index]);
  return moved ? Object.defineProperty(object, KEY_ORDER, { value: keys }) : object;
}

export function hasNotedOrder(object: object): object is { [KEY_ORDER]: string[] } {
  return KEY_ORDER in object;
}

export function keysInOrder(object: object): string[] {
  const keys = Object.keys(object);
  return hasNotedOrder(object) ? [...new Set([...object[KEY_ORDER], ...keys])] : keys;
}
