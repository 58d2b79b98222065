import assert from "node:assert/strict";
import { test } from "node:test";

import { card, drawn, eventually, serve, shows, visit } from "./visit.js";

const FOUR = "providers.api.limits = ['4/hour']";

async function spend(server, calls) {
  for (let made = 0; made < calls; made++) await server.acquire("api");
}

/** The server samples every 2 s. */
const sampled = (server, grants) =>
  eventually(async () => {
    const history = await (await fetch(`${server.url}page/history`)).json();
    assert.equal(history.at(-1).providers[0].grants, grants);
  });

test("the bar, the plots and the counts follow grants and denials", async (t) => {
  const server = await serve(t, FOUR);
  await visit(server, async (page) => {
    await shows(page.locator(".amount"), "0 of 4");
    await shows(page.locator(".card .badge"), "Has room");

    await spend(server, 2);
    await shows(page.locator(".amount"), "2 of 4");
    assert.equal(await page.getByRole("meter").getAttribute("aria-valuenow"), "2");
    assert.equal((await drawn(page.locator("path.line"))).top, 50);
    assert.equal((await drawn(page.locator("path.denials"))).height, 0);
    await eventually(async () => {
      const whole = await page.locator(".bar").boundingBox();
      const filled = await page.locator(".bar > div").boundingBox();
      assert.equal(filled.width / whole.width, 0.5);
    });

    await spend(server, 5);
    await shows(page.locator(".denials dd"), "3");
    await shows(page.locator(".grants dd"), "4");
    await shows(page.locator(".card .badge"), "At its limit");
    await shows(page.locator(".note"), /^room in (1 h|59 min)/);
    assert.equal((await drawn(page.locator("path.line"))).top, 0);
    assert.ok((await drawn(page.locator("path.grants"))).height > 0);
    assert.ok((await drawn(page.locator("path.denials"))).height > 0);
  });
});

test("a spent limit that is not enforced is marked, and holds nothing back", async (t) => {
  const server = await serve(t, "providers.api.limits = [{ rate = '1/hour', enforce = false }]");
  await spend(server, 2);
  await visit(server, async (page) => {
    await shows(page.locator(".note"), /^not enforced · 1 over/);
    await shows(page.locator(".card .badge"), "Has room");
  });
});

test("the page opens with what happened before", async (t) => {
  const server = await serve(t, FOUR);
  await sampled(server, 0);
  await spend(server, 3);
  await visit(server, async (page) => {
    await shows(page.locator(".grants dd"), "3");
    assert.equal((await drawn(page.locator("path.line"))).height, 75);
  });
});

test("a status that the history overtakes is not taken for a restart", async (t) => {
  const server = await serve(t, FOUR);
  await sampled(server, 0);
  await spend(server, 3);
  const delay = async (route) => {
    const response = await route.fetch();
    await spend(server, 1);
    await sampled(server, 4);
    await route.fulfill({ response });
  };
  const steps = async (page) => {
    await shows(page.locator(".amount"), "4 of 4");
    assert.equal(await page.locator(".grants dd").innerText(), "4");
  };
  await visit(server, steps, {
    prepare: (page) => page.route("**/v1/status", delay, { times: 1 }),
  });
});

test("a waiter shows until it is granted", async (t) => {
  const server = await serve(t, "providers.api.limits = [{ in_flight = 1 }]");
  await visit(server, async (page) => {
    const { grant_id } = await server.acquire("api");
    const waiter = server.acquire("api", { max_wait_ms: 60_000 });
    await shows(page.locator(".waiters dd"), "1");
    assert.equal((await drawn(page.locator("path.waiters"))).height, 100);
    await server.report("api", { grant_id });
    assert.ok((await waiter).granted);
    await shows(page.locator(".waiters dd"), "0");
  });
});

test("a provider's 429 and an operator's pause show until resumed", async (t) => {
  const server = await serve(t, FOUR);
  await visit(server, async (page) => {
    const badge = page.locator(".card .badge");
    await shows(badge, "Has room");
    await server.report("api", { http_status: 429, headers: { "retry-after": "110" } });
    await shows(badge, /^Paused for 1 min \d+ s$/);
    await shows(page.locator(".throttles dd"), "1");
    assert.match(await page.locator("path.throttles").getAttribute("d"), /^M[^M]+$/);
    await eventually(async () => assert.ok((await drawn(page.locator(".limit .pauses"))).width));
    await server.command("pause", "api");
    await shows(badge, "Paused until resumed");
    await server.command("resume", "api");
    await shows(badge, "Has room");
  });
});

test("a pool shows its members, and its fullest counter", async (t) => {
  const pool = "providers = ['api'], limits = [{ rate = '3/hour', per = ['ip'] }]";
  const server = await serve(t, `${FOUR}\npools.image = { ${pool} }`);
  await visit(server, async (page) => {
    const image = card(page, "image");
    for (const ip of "aaab") await server.acquire("image", { labels: { ip } });
    await shows(image.locator(".badge"), "No member has room");
    await shows(image.locator(".members"), "pool of api");
    await shows(image.locator(".note"), /^ip=a, fullest of 2 · room in/);
  });
});

test("a cost above its estimate shows as debt", async (t) => {
  const server = await serve(t, "providers.api.limits = [{ rate = '1k/hour', unit = 'tokens' }]");
  const { grant_id } = await server.acquire("api", { cost: { tokens: 10 } });
  await server.report("api", { grant_id, cost: { tokens: 2000 } });
  await visit(server, async (page) => {
    await shows(page.locator(".amount"), "2,000 of 1,000 tokens");
    await shows(page.locator(".note"), /^1,000 over/);
    assert.equal((await drawn(page.locator("path.ceiling"))).top, 50);
  });
});

test("an unknown amount, spent credit and an adapted pace show as such", async (t) => {
  const config = `
    providers.llm.api = "anthropic"
    providers.daily.api = "gemini"
    providers.api = { adapt = true, limits = ["150/min"] }
    pools.any.providers = ["llm"]`;
  const server = await serve(t, config);
  const call = async (provider, model, outcome) => {
    const cost = { input_tokens: 10, output_tokens: 10 };
    const { grant_id } = await server.acquire(provider, { labels: { model }, cost });
    await server.report(provider, { grant_id, ...outcome });
  };
  // The history must not bring the placeholder back as a share.
  await sampled(server, 0);
  await visit(server, async (page) => {
    const [llm, daily, api] = ["llm", "daily", "api"].map((name) => card(page, name));
    const requests = llm.locator(".limit").first();
    await shows(requests.locator(".amount"), "Amount not known yet");
    assert.equal(await llm.getByRole("meter").count(), 0);
    assert.equal(await requests.locator("path.line").getAttribute("d"), "");
    assert.doesNotMatch(await llm.innerHTML(), /% used/);
    assert.ok(await api.locator(".pace").isHidden());

    await call("daily", "small", { http_status: 429, body: "RequestsPerDay" });
    await shows(daily.locator(".amount"), "Exhausted, amount not known yet");
    await shows(daily.locator(".note"), /^model=small · room in/);
    assert.doesNotMatch(await page.content(), /(000,?){4}|(999,?){4}|Infinity|NaN/);

    const headers = { "anthropic-ratelimit-requests-limit": "50" };
    await call("llm", "large", { http_status: 200, headers });
    await shows(requests.locator(".amount"), /^\d of 50$/);
    assert.ok(await requests.getByRole("meter").isVisible());

    await call("api", "large", { http_status: 429 });
    await shows(api.locator(".pace"), "paced at 2.5 calls a second");
    await call("llm", "large", { http_status: 429 });
    await shows(llm.locator(".pace"), "paced in 1 of its scopes");

    await call("llm", "small", { http_status: 402 });
    await shows(llm.locator(".badge"), "Out of credit");
    await shows(card(page, "any").locator(".badge"), "No member has room");
    await server.command("resume", "llm");
    await shows(llm.locator(".badge"), "Has room");
  });
});

test("among many providers, the filter finds one that is not shown", async (t) => {
  const lines = Array.from({ length: 60 }, (_, n) => `providers.p${n + 10}.limits = ['1/s']`);
  await visit(await serve(t, lines.join("\n")), async (page) => {
    await shows(page.locator("#shown"), "Showing 50 of 60");
    await page.getByRole("searchbox").fill("P69");
    await shows(page.locator("h2"), "p69");
  });
});
