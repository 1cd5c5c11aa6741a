import { deferred } from "../kernel/deferred.ts";

/** The items of both as they come. Each is asked for one item ahead, and must end by a signal of its own. */
export async function* merge<First, Second>(
  first: AsyncGenerator<First>,
  second: AsyncGenerator<Second>,
): AsyncGenerator<First | Second> {
  type Source = AsyncGenerator<First | Second>;
  const ready: { source: Source; result: Promise<IteratorResult<First | Second>> }[] = [];
  let arrival = deferred();
  // Promise.race would leave a reaction on the quiet source for every item of the busy one.
  const ask = (source: Source): void => {
    const result = source.next();
    const arrive = (): void => {
      ready.push({ source, result });
      arrival.resolve();
    };
    result.then(arrive, arrive);
  };
  const open = new Set<Source>([first, second]);
  for (const source of open) ask(source);
  try {
    while (open.size > 0) {
      await arrival.promise;
      arrival = deferred();
      for (const { source, result } of ready.splice(0)) {
        const { done, value } = await result;
        if (done) open.delete(source);
        else {
          yield value;
          ask(source);
        }
      }
    }
  } finally {
    for (const source of open) void source.return(undefined);
  }
}
