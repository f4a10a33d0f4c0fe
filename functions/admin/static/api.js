// Calls to the API that served this page.

import { savedKey, signOut } from "./session.js";
import { setClock } from "./times.js";

// The server answers within 5 s, if only with a 503. The rest allows for a cold start.
const TIMEOUT_MS = 15_000;

/** A refusal or a failure, in words for the operator. `status` is 0 if no answer came. */
export class Problem extends Error {
  constructor(message, status = 0) {
    super(message);
    this.status = status;
  }

  /** Whether a change that failed like this may still have been made. */
  get inDoubt() {
    return this.status === 0 || this.status >= 500;
  }
}

export const budgetPath = (id) => `/v1/budgets/${encodeURIComponent(id)}`;
export const operationPath = (id, key) => `${budgetPath(id)}/operations/${encodeURIComponent(key)}`;

export function get(path, query = {}) {
  const given = new URLSearchParams(Object.entries(query).filter(([, value]) => value != null));
  return send("GET", given.size ? `${path}?${given}` : path);
}

export async function send(method, path, body) {
  try {
    return await exchange(savedKey(), method, path, body);
  } catch (problem) {
    if (problem.status === 401) signOut("Your key is no longer accepted. Sign in with another.");
    throw problem;
  }
}

export const describeKey = (secret) => exchange(secret, "GET", "/v1/me");

async function exchange(secret, method, path, body) {
  let response;
  try {
    response = await fetch(path, {
      method,
      headers: {
        Authorization: `Bearer ${secret}`,
        ...(body && { "Content-Type": "application/json" }),
      },
      body: body && JSON.stringify(body),
      redirect: "error",
      signal: AbortSignal.timeout(TIMEOUT_MS),
    });
  } catch {
    throw new Problem("Earmark did not answer.");
  }
  const { ok, status } = response;
  setClock(response.headers.get("Date"));
  // API Gateway and proxies have answers of their own, which need not be JSON.
  const answer = await response.json().catch(() => null);
  if (ok && answer) return answer;
  if (ok) throw new Problem("Earmark's answer could not be read.");
  if (status >= 500) throw new Problem(`Earmark is busy or failing (HTTP ${status}).`, status);
  throw new Problem(answer?.detail ?? `The request was refused (HTTP ${status}).`, status);
}
