// A budget at a glance: its figures, its terms, and the switch that freezes it.

import { amount, formatAmount } from "./amounts.js";
import { budgetPath, get, send } from "./api.js";
import { keyed } from "./chart.js";
import { confirmChange, notify } from "./dialogs.js";
import { badge, button, facts, foreign, h } from "./dom.js";
import { ancestorIds, excess, meter, stoppage } from "./standing.js";
import { briefMoment } from "./times.js";
import { sentence } from "./words.js";

/** The budget, and what stops it: its own terms, or those of an ancestor that the key may read. */
export async function readSummary({ id, may }) {
  const ids = [id, ...ancestorIds(id).filter(may.cover)];
  const [budget, ...ancestors] = await Promise.all(ids.map((each) => get(budgetPath(each))));
  const above = ancestors.find(stoppage);
  return {
    budget,
    stopped: stoppage(budget),
    above: above && { id: above.id, stopped: stoppage(above) },
  };
}

export function drawSummary(view, { budget, stopped, above }) {
  const money = (units) => amount(units, budget.unit);
  const warning = (tone, words) => h("p", { class: `callout ${tone}` }, words);
  const denied = "so every new request is denied. Holds stay, and spending is still counted.";
  const status = stopped ?? (above ? `parent ${above.stopped}` : "active");
  return [
    h(
      "div",
      { class: "status" },
      badge(sentence(status), status === "active" ? "good" : "warn"),
      view.may.change && budget.status !== "closed" && freezeButton(view, budget),
    ),
    stopped && warning("warn", `This budget is ${stopped}, ${denied}`),
    above && !stopped && warning("warn", `Budget ${above.id} is ${above.stopped}, ${denied}`),
    excess(budget) > 0 &&
      warning("bad", `Over the limit by ${formatAmount(excess(budget), budget.unit)}.`),
    budget.saturated && warning("bad", "The totals are larger than can be shown."),
    h(
      "div",
      { class: "card" },
      facts("figures", [
        [keyed("Consumed"), money(budget.consumed)],
        [keyed("Held"), money(budget.reserved)],
        [keyed("Available"), money(budget.available)],
        ["Limit", money(budget.limit)],
      ]),
      meter(budget),
      terms(budget),
    ),
  ];
}

function terms({ unit, period, resetsAt, maxAmount, expiresAt, allowedResources }) {
  const resources = allowedResources?.map((pattern, at) => [at > 0 && ", ", foreign(pattern)]);
  return facts("terms", [
    ["Resets", period && [`every ${period.every} (${period.timeZone}), next `, briefMoment(resetsAt)]],
    ["Most for one call", maxAmount !== null && formatAmount(maxAmount, unit)],
    ["Expires", expiresAt && briefMoment(expiresAt)],
    ["Allowed resources", resources?.length === 0 ? "none" : resources],
  ]);
}

function freezeButton({ id, refresh }, { status }) {
  const freezing = status !== "frozen";
  const verb = freezing ? "Freeze" : "Unfreeze";
  const consequences = freezing
    ? [
        "Every new request on this budget and its sub-budgets will be denied, and permits that " +
          "have not been claimed cannot be used until it is unfrozen.",
        "Holds stay, and money that is really spent is still counted.",
      ]
    : ["Agents will be able to spend from this budget again, up to its limit."];

  async function ask() {
    const changed = await confirmChange({
      title: `${verb} ${id}?`,
      consequences,
      label: `${verb} budget`,
      change: () => send("PATCH", budgetPath(id), { status: freezing ? "frozen" : "active" }),
      ifInDoubt: freezing ? "Freezing again is safe." : "Cancel, and look at the budget's status.",
    });
    if (changed) notify(`Budget ${id} is ${changed.status}.`);
    refresh();
  }

  return button(`${verb}…`, ask, { "data-focus": "freeze" });
}
