// One provider or pool. Its elements are changed in place, so a reader keeps their position.

import { isUnknown } from "./feed.js";
import { BIN_SECONDS, pauses, traffic, usage } from "./plot.js";
import { decimal, duration, number, setText } from "./text.js";

const NEARLY_SPENT = 0.8;

/**
 * Gives `parent` one copy of a template for each item, and draws each.
 * @param {Element} parent
 * @param {string} template
 * @param {object[]} items
 * @param {(element: Element, item: object) => void} draw
 */
function drawEach(parent, template, items, draw) {
  const model = document.getElementById(template).content.firstElementChild;
  while (parent.children.length > items.length) parent.lastElementChild.remove();
  while (parent.children.length < items.length) parent.append(model.cloneNode(true));
  items.forEach((item, index) => draw(parent.children[index], item));
}

/**
 * @param {Element} parent
 * @param {object[]} providers
 * @param {import("./feed.js").Sample[]} samples
 */
export function drawCards(parent, providers, samples) {
  drawEach(parent, "card", providers, (card, provider) => {
    const points = samples.map(({ at, providers }) => ({
      at,
      status: providers.get(provider.name),
    }));
    drawCard(
      card,
      provider,
      points.filter(({ status }) => status),
      samples.at(-1),
    );
  });
}

function drawCard(card, provider, points, { at: now, providers }) {
  const { name, members, limits } = provider;
  const [tone, words] = state(provider, providers);
  setText(card.querySelector("h2"), name);
  setText(card.querySelector(".members"), members.length ? `pool of ${members.join(", ")}` : "");
  setText(card.querySelector(".pace"), pace(provider));
  setText(card.querySelector(".badge"), words);
  card.querySelector(".badge").dataset.tone = tone;

  const shading = pauses(points, now);
  drawEach(card.querySelector(".limits"), "limit", limits, (row, limit) => {
    const { paths, peak } = usage(points, now, limit.name);
    const summary =
      peak === undefined
        ? "No amount known in the last 5 minutes"
        : `At most ${number(100 * peak)}% used in the last 5 minutes`;
    drawLimit(row, limit);
    drawPlot(row.querySelector("svg"), { ...paths, pauses: shading }, summary);
  });

  const { paths, sums, mostCalls, mostWaiters } = traffic(points, now);
  for (const [key, count] of Object.entries({ ...sums, waiters: provider.waiters })) {
    setText(card.querySelector(`.${key} dd`), number(count));
  }
  // A throttle is reported for the member that was called.
  card.querySelector("dl .throttles").hidden = members.length > 0;
  const calls = mostCalls ? `peak ${number(mostCalls)} in ${BIN_SECONDS} s` : "no calls";
  const scale = mostWaiters ? `${calls}, ${number(mostWaiters)} waiting` : calls;
  setText(card.querySelector(".scale"), scale);
  drawPlot(
    card.querySelector(".traffic"),
    { ...paths, pauses: shading },
    `Last 5 minutes: ${scale}`,
  );
}

/** What `adapt` has set, if anything. */
function pace({ adapted_rate, adapted_scopes }) {
  const rate = decimal(adapted_rate);
  const parts = [
    adapted_rate && `at ${rate} ${rate === "1" ? "call" : "calls"} a second`,
    adapted_scopes && `in ${number(adapted_scopes)} of its scopes`,
  ].filter(Boolean);
  return parts.length ? `paced ${parts.join(", and ")}` : "";
}

/** The badge's tone and words. A full `per` counter holds up only its own callers. */
function state({ out_of_credit, paused, paused_ms, paused_scopes, limits, members }, providers) {
  const isSpent = (limit) => limit.remaining === 0 && !limit.unenforced;
  const isFull = (limit) => isSpent(limit) && limit.counters === 0;
  const isClosed = (member) =>
    member && (member.out_of_credit || member.paused || member.limits.some(isFull));
  if (out_of_credit) return ["bad", "Out of credit"];
  if (paused)
    return ["bad", paused_ms ? `Paused for ${duration(paused_ms)}` : "Paused until resumed"];
  if (limits.some(isFull)) return ["warn", "At its limit"];
  if (members.length && members.every((name) => isClosed(providers.get(name)))) {
    return ["warn", "No member has room"];
  }
  if (paused_scopes) return ["warn", `Paused in ${number(paused_scopes)} of its scopes`];
  if (limits.some(isSpent)) return ["warn", "At its limit for some"];
  return ["good", "Has room"];
}

/** A limit's words, and what its bar is drawn from. An unknown amount has a bar only when spent. */
function fill(limit) {
  const { unit, used, capacity, remaining } = limit;
  if (isUnknown(limit)) {
    return remaining === 0
      ? { amount: "Exhausted, amount not known yet", used: 1, capacity: 1 }
      : { amount: "Amount not known yet", used: 0, capacity: 1, hasNoBar: true };
  }
  const amount = `${number(used)} of ${number(capacity)}${unit === "requests" ? "" : ` ${unit}`}`;
  return { amount, used, capacity };
}

function drawLimit(row, limit) {
  const { name, retry_after_ms, labels, counters, unenforced } = limit;
  const { amount, used, capacity, hasNoBar = false } = fill(limit);
  const scope = Object.entries(labels).map(([label, value]) => `${label}=${value}`);
  const notes = [
    unenforced && "not enforced",
    scope.length && `${scope.join(", ")}${counters > 1 ? `, fullest of ${number(counters)}` : ""}`,
    used > capacity && `${number(used - capacity)} over`,
    retry_after_ms && `room in ${duration(retry_after_ms)}`,
  ];
  setText(row.querySelector("h3"), name);
  setText(row.querySelector(".amount"), amount);
  setText(row.querySelector(".note"), notes.filter(Boolean).join(" · "));

  const [bar, share] = [row.querySelector(".bar"), used / capacity];
  bar.hidden = hasNoBar;
  bar.setAttribute("aria-label", name);
  bar.setAttribute("aria-valuemax", capacity);
  bar.setAttribute("aria-valuenow", Math.min(used, capacity));
  bar.setAttribute("aria-valuetext", amount);
  bar.dataset.tone = share > 1 ? "bad" : share >= NEARLY_SPENT ? "warn" : "good";
  bar.firstElementChild.style.width = `${100 * Math.min(1, share)}%`;
}

function drawPlot(svg, paths, summary) {
  svg.setAttribute("aria-label", summary);
  for (const [key, path] of Object.entries(paths))
    svg.querySelector(`.${key}`).setAttribute("d", path);
}
