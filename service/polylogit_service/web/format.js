// Figures as people read them. A figure that is undefined shows as a dash.

export const percent = (share) => (share === null ? "–" : `${(share * 100).toFixed(1)}%`);

export const count = (value) => value.toLocaleString("en", { maximumFractionDigits: 1 });

export function number(value, digits = 3) {
  if (value === null) return "–";
  const rounded = Number(value.toPrecision(digits));
  const isPlain = rounded === 0 || (Math.abs(rounded) >= 1e-4 && Math.abs(rounded) < 1e7);
  return (isPlain ? String(rounded) : rounded.toExponential()).replace(/^-/, "−");
}
