/** Reads text that another program may have written. `undefined`, which JSON cannot spell, means that it is not JSON. */
export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
