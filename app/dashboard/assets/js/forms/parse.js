// Strict readers of what was typed. Each gives the value that the text plainly means, or throws `Invalid`.

export class Invalid extends Error {}

export function refuse(message) {
  throw new Invalid(message);
}

const LARGEST_WHOLE = 2 ** 31 - 1;
const LONGEST_LABEL = 200;
const LEAST_CACHE_BYTES = 1024;
const DECIMAL = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;

export const isNumber = (text) => DECIMAL.test(text) && Number.isFinite(Number(text));

export const number = (text) => (isNumber(text) ? Number(text) : refuse("Enter a number, such as 0.5."));

export const positive = (text) =>
  isNumber(text) && Number(text) > 0 ? Number(text) : refuse("Enter a number above 0.");

export const percentage = (text) =>
  isNumber(text) && Number(text) >= 0 && Number(text) < 100
    ? Number(text)
    : refuse("Enter a number from 0 to under 100.");

export const integer = (text) => (/^[+-]?\d{1,15}$/.test(text) ? Number(text) : refuse("Enter a whole number."));

export function whole(text) {
  const value = /^(\d+|[1-9]\d{0,2}(,\d{3})+)$/.test(text) ? Number(text.replaceAll(",", "")) : -1;
  if (value < 1) refuse("Enter a whole number from 1.");
  return value <= LARGEST_WHOLE ? value : refuse("This is too large.");
}

/** Here a comma parts two numbers. A space could do that or group the digits of one, so it is refused. */
export function wholes(text) {
  const parts = text.split(",").map((part) => part.trim());
  if (!parts.every((part) => /^[1-9]\d*$/.test(part)))
    refuse("Enter whole numbers with commas between, such as 32,64.");
  return parts.map((part) => whole(part));
}

export function cacheSize(text) {
  const [, digits, prefix = ""] =
    text.match(/^(\d+(?:\.\d+)?) ?(?:([kmg])(?:i?b)?|b|bytes)?$/i) ?? refuse("Enter a size such as '64 KiB'.");
  const bytes = Number(digits) * 1024 ** ["", "k", "m", "g"].indexOf(prefix.toLowerCase());
  if (bytes === 0) refuse("A cache cannot be 0. Leave this empty for the CPU's own.");
  if (bytes < LEAST_CACHE_BYTES) refuse(`No cache is as small as ${bytes} bytes. Give a unit, as in '64 KiB'.`);
  return /^\d+$/.test(text) ? bytes : text;
}

export function label(text) {
  return [...text].length <= LONGEST_LABEL ? text : refuse(`Use at most ${LONGEST_LABEL} characters.`);
}

export function json(text) {
  try {
    return JSON.parse(text);
  } catch (error) {
    return refuse(`This is not JSON: ${error.message}.`);
  }
}
