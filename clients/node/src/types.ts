/** Amounts by unit, such as `{ tokens: 1200 }`. Fractions are rounded up. */
export type Cost = Readonly<Record<string, number>>;

/** Values for the limits' `per` and `match` labels. An undefined value counts as missing. */
export type Labels = Readonly<Record<string, string | undefined>>;

export interface RpcOptions {
  /** Abandons the call, which then rejects with the signal's reason. */
  signal?: AbortSignal;
}

export interface CallOptions extends RpcOptions {
  /** What the provider call will cost at most. `requests` is 1 unless given. */
  cost?: Cost;
  labels?: Labels;
  /** Waiters are served by priority, higher first, and then by arrival. Default 0. */
  priority?: number;
}

export interface WaitOptions extends CallOptions {
  /** How long to wait on the server for room. Default 30,000. */
  maxWaitMs?: number;
}

/** Leave to make one provider call, at once. */
export interface Grant {
  readonly granted: true;
  /** The provider to call: for a pool, the member that was chosen. */
  readonly provider: string;
  readonly id: string;
  /** Under an `in_flight` limit, how long the slot lasts without a report. Otherwise 0. */
  readonly leaseMs: number;
  /** The arbiter was out of reach and `failOpen` is set: nothing counted this call. */
  readonly failedOpen: boolean;
}

/** Programs switch on all of these, so none is ever added: any other reason is "unknown". */
export type Reason = "rate_limit" | "in_flight" | "paused" | "queued" | "unknown";

export interface Denial {
  readonly granted: false;
  /** The provider or pool that holds the call back. */
  readonly provider: string;
  /** How long until a retry can pass. At most 2^31 - 1, so it is safe in a timer. */
  readonly retryAfterMs: number;
  readonly reason: Reason;
  /** The name of the limit that binds. Empty for a pause, and when out of credit. */
  readonly limit: string;
  /** Set if the provider has said that the account's credit is spent. No call waits for that. */
  readonly outOfCredit?: boolean;
}

/** What a provider answered. A fetch `Response` will do. */
export interface ProviderResponse {
  readonly status?: number;
  /** Only those about rate limits are sent on. */
  readonly headers?: Iterable<readonly [string, string]> | Readonly<Record<string, unknown>>;
  /** A wait that the provider asked for in its body. */
  readonly retryAfterMs?: number;
}

export interface Outcome {
  /** The actual cost. An absent unit keeps its estimate. */
  cost?: Cost;
  /** The call was never sent: everything that it was charged returns. */
  unused?: boolean;
  /** The call is still running: renew its lease, and settle nothing. */
  inProgress?: boolean;
  response?: ProviderResponse;
  /** The call's labels. Only needed in a report without a grant. */
  labels?: Labels;
}

export interface Reported {
  /** How long calls like this one stay paused, or 0. */
  readonly pausedMs: number;
  /** After `inProgress`, how long the renewed lease lasts. 0 if there is none, or it lapsed. */
  readonly leaseMs: number;
}

export interface Status {
  readonly providers: ProviderStatus[];
  /** Why the configuration file cannot be loaded as it is now. Empty when all is well. */
  readonly configError: string;
  /** With several instances, the address of the one that decides. Otherwise empty. */
  readonly owner: string;
}

export interface ProviderStatus {
  readonly name: string;
  /** A pool's providers. Empty for a provider. */
  readonly members: string[];
  readonly limits: LimitStatus[];
  readonly waiters: number;
  readonly paused: boolean;
  /** 0 while paused means until an operator resumes it. */
  readonly pausedMs: number;
  readonly pausedScopes: number;
  readonly grants: number;
  readonly denials: number;
  readonly throttles: number;
}

export interface LimitStatus {
  readonly name: string;
  readonly unit: string;
  readonly capacity: number;
  readonly used: number;
  readonly remaining: number;
  /** With nothing remaining, how long until there is room for a cost of 1. */
  readonly retryAfterMs: number;
  /** The `per` labels of the counter shown. */
  readonly labels: Record<string, string>;
  readonly counters: number;
}
