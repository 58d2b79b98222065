import { once } from "node:events";
import { createServer } from "node:http";

/** @typedef {{ url: string, servedAt: number[], refusedAt: number[] }} Provider */

/**
 * A mock provider. It enforces its own token bucket, and knows nothing of the arbiter.
 * @type {(perSecond: number, burst: number) => Promise<Provider>}
 */
export async function startProvider(perSecond, burst) {
  /** @type {Provider} */
  const provider = { url: "", servedAt: [], refusedAt: [] };
  let [tokens, filledAt] = [burst, 0];
  const server = createServer((request, response) => {
    const now = performance.now();
    tokens = Math.min(burst, tokens + ((now - filledAt) * perSecond) / 1000);
    filledAt = now;
    const hasRoom = tokens >= 1;
    if (hasRoom) tokens -= 1;
    (hasRoom ? provider.servedAt : provider.refusedAt).push(now);
    response.writeHead(hasRoom ? 200 : 429).end();
  });
  await once(server.listen(0, "127.0.0.1").unref(), "listening");
  const { port } = /** @type {import("node:net").AddressInfo} */ (server.address());
  provider.url = `http://127.0.0.1:${port}`;
  return provider;
}
