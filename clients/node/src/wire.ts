// Between this package's plain objects and the generated messages.

import { InvalidCallError } from "./errors.js";
import * as v1 from "./generated/quota/v1/quota_pb.js";
import type { Cost, Denial, Grant, Labels, Reason, Status } from "./types.js";

/** The most that the protocol's durations and JavaScript's timers hold. */
const MAX_MS = 2 ** 31 - 1;

const REASONS: Partial<Record<v1.Reason, Reason>> = {
  [v1.Reason.RATE_LIMIT]: "rate_limit",
  [v1.Reason.IN_FLIGHT]: "in_flight",
  [v1.Reason.PAUSED]: "paused",
  [v1.Reason.QUEUED]: "queued",
};

function amount(name: string, value: number): number {
  if (typeof value !== "number" || !(value >= 0)) {
    throw new InvalidCallError(`${name} is ${String(value)}; it must be a number, 0 or more`);
  }
  return Math.ceil(value);
}

export function millis(name: string, value: number): number {
  return Math.min(amount(name, value), MAX_MS);
}

export function integer(name: string, value: number, least: number, most: number): number {
  if (!Number.isInteger(value) || value < least || value > most) {
    throw new InvalidCallError(`${name} is ${value}; it must be an integer, ${least} to ${most}`);
  }
  return value;
}

export function cost(given: Cost = {}): Record<string, bigint> {
  const entries = Object.entries(given).map(([unit, value]) => {
    const name = `the cost in ${JSON.stringify(unit)}`;
    return [unit, BigInt(integer(name, amount(name, value), 0, Number.MAX_SAFE_INTEGER))] as const;
  });
  return Object.fromEntries(entries);
}

export function labels(given: Labels = {}): Record<string, string> {
  return Object.fromEntries(Object.entries(given).map(([key, value]) => [key, `${value ?? ""}`]));
}

export function decision(response: v1.AcquireResponse): Grant | Denial {
  const { provider, grantId, leaseMs, retryAfterMs, reason, limit } = response;
  if (response.granted) return { granted: true, provider, id: grantId, leaseMs, failedOpen: false };
  return {
    granted: false,
    provider,
    retryAfterMs,
    reason: REASONS[reason] ?? "unknown",
    limit,
    ...(reason === v1.Reason.OUT_OF_CREDIT && { outOfCredit: true }),
  };
}

export function status({ providers, configError, owner }: v1.GetStatusResponse): Status {
  return {
    configError,
    owner,
    providers: providers.map((provider) => ({
      name: provider.name,
      members: provider.members,
      waiters: provider.waiters,
      paused: provider.paused,
      pausedMs: provider.pausedMs,
      pausedScopes: provider.pausedScopes,
      grants: Number(provider.grants),
      denials: Number(provider.denials),
      throttles: Number(provider.throttles),
      limits: provider.limits.map((limit) => ({
        name: limit.name,
        unit: limit.unit,
        capacity: Number(limit.capacity),
        used: Number(limit.used),
        remaining: Number(limit.remaining),
        retryAfterMs: limit.retryAfterMs,
        labels: { ...limit.labels },
        counters: limit.counters,
      })),
    })),
  };
}
