// Numbers, times and the Host's messages, as people read them.

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count.toLocaleString("en")} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * Starts with a capital and ends with a stop. A message that starts with a name keeps its case.
 * @param {string} text
 */
export function sentence(text) {
  const start = text.replace(/^(?:the|this|there|that|an?|only|other|no)\b/,
    (word) => word[0].toUpperCase() + word.slice(1));
  return /[.!?]$/.test(start) ? start : `${start}.`;
}

/** @type {[string, number][]} */
const UNITS = [["d", 86_400_000], ["h", 3_600_000], ["min", 60_000], ["s", 1000], ["ms", 1]];

/** @param {number} milliseconds */
export function duration(milliseconds) {
  const [unit, size] = UNITS.find(([, size]) => milliseconds >= size) ?? UNITS[4];
  return `${Math.floor(milliseconds / size)} ${unit}`;
}

/** @param {Date} date */
export function ago(date) {
  const elapsed = Date.now() - date.getTime();
  return elapsed < 60_000 ? "just now" : `${duration(elapsed)} ago`;
}

/**
 * The local time of day.
 * @param {string} time
 * @param {5 | 8} length without or with seconds
 */
export function clock(time, length = 5) {
  return new Date(time).toTimeString().slice(0, length);
}

/**
 * When the Host made an id: its first part is that time in nanoseconds (src/base/id.h).
 * @param {string} id
 */
export function timeOf(id) {
  const digits = "0123456789abcdefghjkmnpqrstvwxyz";
  const nanoseconds = [...id.slice(2, 15)].reduce((sum, c) => sum * 32 + digits.indexOf(c), 0);
  return new Date(nanoseconds / 1e6).toISOString();
}
