// A BullMQ worker that asks the arbiter before each provider call.
import { DelayedError, Worker } from "bullmq";

/** @typedef {{ customer: string }} JobData */
/** @typedef {{ granted: boolean, retry_after_ms: number }} Answer */
/**
 * @typedef {object} Settings
 * @property {string} queue
 * @property {import("bullmq").ConnectionOptions} connection
 * @property {string} arbiterUrl
 * @property {string} providerUrl
 * @property {boolean} defer Off only to show what it saves.
 */

// A job that is back for its turn a little early waits, instead of being rescheduled again.
const MAX_WAIT_MS = 250;

/** @type {(settings: Settings, customer: string) => Promise<Answer>} */
async function acquire({ arbiterUrl, defer }, customer) {
  const call = { provider: "crm", labels: { customer }, defer, max_wait_ms: MAX_WAIT_MS };
  const response = await fetch(`${arbiterUrl}/v1/acquire`, {
    method: "POST",
    body: JSON.stringify(call),
  });
  // A 429 is a denial. Any other failure is an error.
  if (response.ok || response.status === 429) return /** @type {Answer} */ (await response.json());
  throw new Error(`the arbiter answered ${response.status}: ${await response.text()}`);
}

/** @type {(settings: Settings) => Worker<JobData, string>} */
export function startWorker(settings) {
  /** @type {import("bullmq").Processor<JobData, string>} */
  const run = async (job, token) => {
    const answer = await acquire(settings, job.data.customer);
    if (!answer.granted) {
      await job.moveToDelayed(Date.now() + answer.retry_after_ms, token);
      // Frees the worker's slot, and uses up none of the job's attempts.
      throw new DelayedError();
    }
    const response = await fetch(settings.providerUrl, { method: "POST" });
    if (!response.ok) throw new Error(`the provider answered ${response.status}`);
    return response.text();
  };
  return new Worker(settings.queue, run, { connection: settings.connection, concurrency: 10 });
}
