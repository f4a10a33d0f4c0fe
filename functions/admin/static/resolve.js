// An admin's report on a hold that nobody else will settle.

import { AmountError, formatAmount, parseAmount, unitName } from "./amounts.js";
import { get, operationPath, Problem, send } from "./api.js";
import { confirmChange, notify } from "./dialogs.js";
import { foreign, form, h, redraw, textInput } from "./dom.js";
import { field } from "./field.js";

// The same bounds as `earmark resolve` has. Any such reason fits in a report's evidence.
const LONGEST_REASON = 250;
const UNPRINTABLE = /\p{C}/u;
const SETTLEMENT_POLLS_MS = [100, 200, 400, 800, 1500, 3000];

export function resolveForm(view, hold, done) {
  const { unit } = hold;
  const held = formatAmount(hold.reserved, unit);
  const fault = h("p", { class: "fault", role: "alert" });
  const onchange = () => {
    cost.element.hidden = !occurred.checked;
    redraw(fault);
  };
  const [occurred, none] = [0, 1].map(() => h("input", { type: "radio", name: "effect", onchange }));
  const costInput = textInput({ id: "cost", inputmode: "decimal" });
  const reasonInput = textInput({ id: "reason", required: true, spellcheck: "true" });
  const cost = field("What it cost", costInput, `Leave empty to count the ${held} held.`, unitName(unit));
  const reason = field("Reason", reasonInput, "How you know. It is kept in the journal for good.");
  cost.element.hidden = true;

  /** The observation to send, or nothing after pointing at what is wrong. */
  function readReport() {
    if (!occurred.checked && !none.checked) {
      redraw(fault, "Choose what happened.");
      return occurred.focus();
    }
    const report = { effect: occurred.checked ? "occurred" : "none" };
    if (occurred.checked && costInput.value.trim()) {
      try {
        Object.assign(report, { amount: parseAmount(costInput.value, unit), unit });
      } catch (error) {
        if (!(error instanceof AmountError)) throw error;
        return cost.refuse(error.message);
      }
    }
    const why = reasonInput.value.trim().replace(/\s+/g, " ");
    if (!why || [...why].length > LONGEST_REASON || UNPRINTABLE.test(why)) {
      return reason.refuse(`Say why, in 1 to ${LONGEST_REASON} printable characters.`);
    }
    return { ...report, evidence: { reason: why } };
  }

  async function submit() {
    const report = readReport();
    if (!report) return;
    const path = operationPath(view.id, hold.operationKey);
    const accepted = await confirmChange({
      ...question(hold, report),
      change: () => sendUnlessOvertaken(path, hold, report),
      ifInDoubt: "Sending it again is safe: it counts once.",
    });
    if (!accepted) return;
    done();
    notify(outcome(accepted));
    const operation = await settlement(path, accepted);
    await view.refresh();
    notify(outcome(operation));
  }

  return form(
    { class: "resolve" },
    submit,
    h(
      "fieldset",
      {},
      h("legend", {}, h("h3", {}, "Resolve this hold")),
      h("label", { class: "choice" }, occurred, "It happened"),
      h("label", { class: "choice" }, none, "It did not happen, and no longer can"),
      fault,
    ),
    cost.element,
    reason.element,
    h("div", { class: "actions" }, h("button", { class: "primary" }, "Review…")),
  );
}

function question({ operationKey, reserved, unit, claimed }, { effect, amount, evidence }) {
  const [held, spent] = [reserved, amount ?? reserved].map((units) => formatAmount(units, unit));
  const because = ["Reason: ", foreign(evidence.reason)];
  if (effect === "none") {
    return {
      title: `Release ${held}?`,
      label: `Release ${held}`,
      consequences: [
        `The hold for ${operationKey} will end with nothing consumed. This cannot be undone.`,
        claimed && "Its permit was claimed, so the work may have started. Check that it cost nothing.",
        because,
      ],
    };
  }
  return {
    title: `Count ${spent} as consumed?`,
    label: `Count ${spent}`,
    consequences: [
      `It will replace the ${held} held for ${operationKey}. This cannot be undone.`,
      amount > reserved && "That is more than was asked for, so it will be flagged as an overrun.",
      because,
    ],
  };
}

/** The dialog may have been open for hours, and a report cannot be taken back. */
async function sendUnlessOvertaken(path, shown, report) {
  const now = await get(path);
  const isThisReport = ({ effect, amount, evidence }) =>
    effect === report.effect &&
    amount === (report.amount ?? null) &&
    evidence?.reason === report.evidence.reason;
  const overtaken = (what) =>
    new Problem(`${what} Your report was not sent. Open the operation again to see it.`, 409);
  if (now.observations.some((seen) => seen.effect !== "unknown" && !isThisReport(seen))) {
    throw overtaken("Its outcome has been reported meanwhile.");
  }
  if (report.effect === "none" && now.claimed && !shown.claimed) {
    throw overtaken("Its permit has been claimed meanwhile, so the work may have started.");
  }
  return send("POST", `${path}/observations`, report);
}

/** The operation once its report is applied, or as last seen if that takes long. */
async function settlement(path, operation) {
  for (const pause of SETTLEMENT_POLLS_MS) {
    if (!operation.pending) break;
    await new Promise((resolve) => setTimeout(resolve, pause));
    operation = await get(path).catch(() => operation);
  }
  return operation;
}

// Another report may have come first, so this tells what the ledger did, not what was asked of it.
function outcome({ operationKey, pending, state, consumed, unit, flags }) {
  if (pending) return `The report on ${operationKey} is stored. The hold stays until it settles.`;
  const result = state === "consumed" ? `consumed ${formatAmount(consumed, unit)}` : `is ${state}`;
  return `${operationKey} ${result}.${flags.length ? ` It is flagged: ${flags.join(", ")}.` : ""}`;
}
