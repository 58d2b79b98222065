// Figures and users' names as text. Nothing on the page is ever parsed as markup.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const significant = new Intl.NumberFormat("en", { maximumSignificantDigits: 3 });
const UNITS = [
  ["d", 86_400],
  ["h", 3600],
  ["min", 60],
  ["s", 1],
];
const ESCAPES = { "\n": "\\n", "\r": "\\r", "\t": "\\t" };

/** @param {number} value */
export const number = (value) => whole.format(value);

/** @param {number} value */
export const decimal = (value) => significant.format(value);

/**
 * Rounded up to a second, in at most two units: `1 min 5 s`.
 * @param {number} ms
 */
export function duration(ms) {
  let left = Math.max(1, Math.ceil(ms / 1000));
  const first = UNITS.findIndex(([, seconds]) => seconds <= left);
  const parts = UNITS.slice(first, first + 2).map(([unit, seconds]) => {
    const count = Math.floor(left / seconds);
    left %= seconds;
    return count && `${count} ${unit}`;
  });
  return parts.filter(Boolean).join(" ");
}

/**
 * Shows what would break a line or reverse it as an escape, as the command line does. An unchanged
 * text is left alone, which keeps a selection and spares a screen reader the repeat.
 * @param {Element} element
 * @param {string} text
 */
export function setText(element, text) {
  const escape = (c) => ESCAPES[c] ?? `\\u{${c.codePointAt(0).toString(16)}}`;
  const shown = text.replace(/[\p{Cc}\u2028-\u202e\u2066-\u2069]/gu, escape);
  if (element.textContent !== shown) element.textContent = shown;
}
