const nameSets = new WeakMap<readonly string[], ReadonlySet<string>>();

/** Whether a worker knows a job name. `names` is the same array in each of its exchanges. */
export function knows(names: readonly string[], name: string): boolean {
  if (!nameSets.has(names)) nameSets.set(names, new Set(names));
  return nameSets.get(names)!.has(name);
}
