// Formats numbers for display.

export function number(value, digits = 3) {
  if (value == null) return "no value";
  const size = Math.abs(value);
  if (size !== 0 && (size >= 1e9 || size < 1e-4)) return value.toExponential(digits - 1).replace(/\.?0*e/, "e").replace("-", "−");
  const options = size >= 10 ** digits ? { maximumFractionDigits: 0 } : { maximumSignificantDigits: digits };
  return (value + 0).toLocaleString("en", { ...options, useGrouping: size >= 10000 }).replace("-", "−");
}

/** Enough digits to tell apart figures that lie this far from each other. */
export const digitsFor = (value, gap) => (gap > 0 && value ? Math.min(Math.max(3, Math.ceil(Math.log10(Math.abs(value) / gap)) + 1), 8) : 4);

/** A figure that came from draws, rounded to what its standard error leaves known. Within the noise of 0, it is 0. */
export function known(value, error) {
  if (value == null || !(error > 1e-9 * Math.abs(value))) return value;
  const unit = 10 ** Math.floor(Math.log10(4 * error));
  return Math.abs(value) <= 2.5 * error ? 0 : tidy(Math.round(value / unit) * unit);
}

/** An estimate, with no more digits than are known. */
export const estimate = ({ value, error }, isChance = false) => (isChance ? percent(known(value, error) || value) : number(known(value, error), error > 1e-6 * Math.abs(value) ? 6 : 4));

export function percent(share) {
  if (share == null) return "no value";
  if (share > 0 && share < 0.001) return "<0.1%";
  if (share < 1 && share > 0.999) return ">99.9%";
  return `${Number((100 * share).toFixed(share < 0.1 || share > 0.9 ? 1 : 0))}%`;
}

export function between([low, high], isChance = false) {
  const show = isChance ? percent : (value) => number(known(value, (high - low) / 200), digitsFor(value, high - low));
  return low === high ? show(low) : `${show(low)} to ${show(high)}`;
}

export const degree = (value) => (value > 0 && value < 0.005 ? "<0.01" : (value ?? 0).toFixed(2));
export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const cellText = (cell, digits = 4) => (cell === null ? "missing" : typeof cell === "string" ? cell : number(cell, digits));

/** 1, 2 or 5 times a power of ten, and at least this much. */
export function roundStep(least) {
  const power = 10 ** Math.floor(Math.log10(least));
  return tidy([1, 2, 5, 10].find((times) => times * power >= least * (1 - 1e-9)) * power);
}

/** The value without the last digits that floating point adds. */
export const tidy = (value) => Number(value.toPrecision(12));
