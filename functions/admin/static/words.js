// The API's codes, in words. A code that is newer than this page is shown as it is.

import { formatAmount } from "./amounts.js";

const REASONS = {
  expired: "Budget expired",
  closed: "Budget closed",
  frozen: "Budget frozen",
  resource_not_allowed: "Resource not allowed",
  over_max_amount: "Over the most for one call",
  over_limit: "Over the limit",
};
const FLAGS = {
  disputed: "Reported both as having happened and as not",
  overrun: "Cost more than was asked for",
  saturated: "Took a total past what can be counted",
  self_reported: "Reported by the agent that asked",
  unauthorized: "Denied, yet it happened",
};
const EFFECTS = { occurred: "Happened", none: "Did not happen", unknown: "Outcome unknown" };
const KINDS = {
  created: "Budget created",
  terms: "Terms changed",
  closed: "Budget closed",
  period: "New period",
  refund: "Refund",
  sub_budget: "Sub-budget's totals changed",
};

export const sentence = (code) => code[0].toUpperCase() + code.slice(1).replaceAll("_", " ");
export const reasonWords = (reason) => REASONS[reason] ?? sentence(reason);
export const flagWords = (flag) => FLAGS[flag] ?? sentence(flag);

export function reportWords({ effect, amount }, unit) {
  const words = EFFECTS[effect] ?? sentence(effect);
  return amount == null ? words : `${words}, for ${formatAmount(amount, unit)}`;
}

export function entryWords(entry, unit) {
  if (entry.kind === "observation") return `Report: ${reportWords(entry, unit)}`;
  if (entry.kind !== "decision") return KINDS[entry.kind] ?? sentence(entry.kind);
  const verb = entry.decision === "permit" ? "Permitted" : "Denied";
  return `${verb} ${formatAmount(entry.consumption.requested, unit)}`;
}

/** What a decision's journal entry found, in the figures that it read. */
export function groundsWords({ budget, reason, deniedBy, consumption }) {
  const { limit, consumed, reserved, unit } = consumption;
  const available = `${formatAmount(Math.max(0, limit - consumed - reserved), unit)} was available`;
  if (!reason) return available;
  if (reason === "over_limit") return `${reasonWords(reason)}: ${available}`;
  return deniedBy === budget ? reasonWords(reason) : `${reasonWords(reason)} (${deniedBy})`;
}
