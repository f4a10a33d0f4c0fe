// Moments, in the browser's time zone, and ages.

import { h } from "./dom.js";

const format = (options) => new Intl.DateTimeFormat(undefined, options).format;
const inFull = format({ dateStyle: "medium", timeStyle: "long" });
const inBrief = format({ dateStyle: "medium", timeStyle: "short" });

export const clock = format({ timeStyle: "medium" });

let skewMs = 0;

/** By the server's clock, so that a fast one here cannot make a fresh hold look abandoned. */
export const now = () => Date.now() + skewMs;

export function setClock(dateHeader) {
  if (dateHeader) skewMs = Date.parse(dateHeader) - Date.now();
}

export function moment(text) {
  return h("time", { datetime: text }, inFull(new Date(text)));
}

export function briefMoment(text) {
  return h("time", { datetime: text, title: inFull(new Date(text)) }, inBrief(new Date(text)));
}

export function age(text) {
  return h("time", { class: "age", datetime: text, title: inFull(new Date(text)) }, since(text));
}

export function updateAges() {
  for (const time of document.querySelectorAll("time.age")) time.textContent = since(time.dateTime);
}

function since(text) {
  const minutes = Math.floor((now() - new Date(text)) / 60_000);
  const hours = Math.floor(minutes / 60);
  if (minutes < 1) return "< 1 min";
  if (hours < 1) return `${minutes} min`;
  if (hours < 24) return `${hours} h ${minutes % 60} min`;
  return `${Math.floor(hours / 24)} d ${hours % 24} h`;
}
