// How a budget stands: what stops it, and how full it is.

import { svg } from "./dom.js";
import { now } from "./times.js";

/** "closed", "expired" or "frozen" if the budget's own terms deny every request. */
export function stoppage({ status, expiresAt }) {
  if (status !== "closed" && expiresAt && new Date(expiresAt) <= now()) return "expired";
  return status === "active" ? null : status;
}

export const excess = ({ consumed, reserved, limit }) => Math.max(0, consumed - limit + reserved);

/** Ids from the top-level budget down to the parent. */
export function ancestorIds(id) {
  const names = id.split(".");
  return names.slice(1).map((_, depth) => names.slice(0, depth + 1).join("."));
}

/** A bar that repeats the figures beside it. */
export function meter({ consumed, reserved, limit }) {
  const share = (units) => `${(100 * units) / Math.max(1, limit, consumed + reserved)}%`;
  const part = (name, start, units) =>
    svg("rect", { class: name, x: share(start), width: share(units), height: "100%" });
  return svg(
    "svg",
    { class: "meter", "aria-hidden": "true" },
    part("consumed", 0, consumed),
    part("held", consumed, reserved),
    part("excess", limit, excess({ consumed, reserved, limit })),
  );
}
