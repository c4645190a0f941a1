/**
 * Moves the items out of a driver's reply. V8 makes the callbacks of pg's and ioredis's commands in its old generation,
 * where they would keep each reply, payloads and all, until a full collection.
 */
export function takeAll<Items extends unknown[]>(reply: Items): Items {
  return reply.splice(0) as Items;
}
