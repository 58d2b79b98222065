// Only compiled: what a program could write against an earlier release must still compile.
import { DeniedError, type Reason } from "quota-arbiter";

export const isBrief: Record<Reason, boolean> = {
  rate_limit: true,
  in_flight: true,
  paused: false,
  queued: true,
  unknown: false,
};

new DeniedError({ granted: false, provider: "api", retryAfterMs: 1, reason: "paused", limit: "" });
