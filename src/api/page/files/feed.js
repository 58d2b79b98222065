// The server's status, and its last minutes.

export const SPAN_MS = 300_000;
/** Samples further apart than this have an outage, or a sleeping tab, between them. */
export const GAP_MS = 8000;
const TIMEOUT_MS = 5000;

/** @typedef {{at: number, providers: Map<string, object>}} Sample */

/**
 * Whether a limit's figures rest on a placeholder for its amount, and so must not be shown.
 * @param {{source?: string}} limit
 */
export const isUnknown = ({ source }) => source === "AMOUNT_SOURCE_UNKNOWN";

/** An answer other than 200. */
export class Refusal extends Error {
  /**
   * @param {number} status
   * @param {string} message
   */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

export class Feed {
  /** @type {Sample[]} Oldest first. */
  samples = [];
  token = sessionStorage.getItem("token") ?? "";

  /** @param {string} token */
  signIn(token) {
    sessionStorage.setItem("token", token);
    this.token = token;
    this.samples = [];
  }

  /** Gives the status now, having filled any gap before it from the server's history. */
  async poll() {
    const askedAt = Date.now();
    const status = await this.#get("v1/status");
    const at = Date.now();
    const last = this.samples.at(-1)?.at ?? -Infinity;
    if (at - last > GAP_MS) {
      const history = await this.#get("page/history");
      const now = Date.now();
      // Only what surely lies between the two: totals out of order would look like a restart.
      const missed = history.filter(({ age_ms }) => at - age_ms > last && now - age_ms < askedAt);
      this.samples.push(...missed.map((past) => sample(now - past.age_ms, past)));
    }
    this.samples = this.samples.filter((past) => past.at < at && at - past.at <= SPAN_MS);
    this.samples.push(sample(at, status));
    return status;
  }

  /** @param {string} path */
  async #get(path) {
    const response = await fetch(path, {
      headers: this.token ? { authorization: `Bearer ${this.token}` } : {},
      cache: "no-store",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
    if (response.ok) return response.json();
    // A proxy's error is not JSON.
    const body = await response.json().catch(() => null);
    throw new Refusal(response.status, body?.error?.message ?? `HTTP ${response.status}`);
  }
}

/** @returns {Sample} */
function sample(at, { providers }) {
  return { at, providers: new Map(providers.map((provider) => [provider.name, provider])) };
}
