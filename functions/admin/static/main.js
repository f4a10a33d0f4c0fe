// Signs in, and opens the workspace.

import { describeKey, Problem } from "./api.js";
import { byId, form, h, redraw, textInput } from "./dom.js";
import { field } from "./field.js";
import { savedKey, saveKey, signOut, takeFarewell } from "./session.js";
import { openWorkspace } from "./workspace.js";

const NOT_ACCEPTED = "That key is wrong or has been revoked.";
let signingIn = false;

async function signIn(secret, refuse) {
  if (!secret) return refuse("Enter a key's secret.");
  // A browser will not put anything else in a header.
  if (!/^[!-~]+$/.test(secret)) return refuse("A secret has only ASCII letters, digits and signs.");
  if (signingIn) return;
  signingIn = true;
  try {
    const me = await describeKey(secret);
    saveKey(secret);
    openWorkspace(me);
  } catch (problem) {
    if (!(problem instanceof Problem)) throw problem;
    signingIn = false;
    if (problem.status !== 401) refuse(`${problem.message} Try again.`);
    else if (savedKey()) signOut(NOT_ACCEPTED);
    else refuse(NOT_ACCEPTED);
  }
}

function askForKey(complaint) {
  // With no name, the field could not end up in an address even if the form were sent.
  const input = textInput({ id: "key", type: "password" });
  const key = field("Key", input, "It stays in this tab, until you sign out or close the tab.");
  input.value = savedKey() ?? "";
  const entrance = form(
    { class: "card" },
    () => signIn(input.value.trim(), key.refuse),
    h("h1", {}, "Sign in"),
    key.element,
    h("button", { class: "primary" }, "Sign in"),
  );
  redraw(byId("page"), h("main", { class: "entrance" }, entrance));
  key.refuse(complaint);
}

if (savedKey()) signIn(savedKey(), askForKey);
else askForKey(takeFarewell());
