// Keeps a page current, sends its forms, and follows a transcript.
// Nothing here makes markup of text: pages come escaped from the server, and a log is appended as text.

const RETRY_MS = 1500;
const TOAST_MS = 4000;
const TRANSCRIPT_LETTERS = 400_000;

/** @param {string} id */
const byId = (id) => document.getElementById(id);
const isLive = byId("main")?.hasAttribute("data-live") ?? false;

/** Keeps the key that a sign-in's page has, where only this origin can read it. */
function keepKey() {
  const key = document.querySelector("main")?.dataset.key;
  if (!key) return;
  localStorage.setItem("key", key);
  location.replace("/");
}

// Drafts

/** @param {Element} form */
const draftOf = (form) => form.querySelector("textarea")?.value ?? "";

/**
 * The state that each form's task was in when its draft was begun. That is the one that the draft is sent for.
 * @type {WeakMap<Element, string>}
 */
const begun = new WeakMap();

/** @param {Event} event */
function noteDraft({ target }) {
  const form = target instanceof HTMLTextAreaElement && target.form;
  if (!form) return;
  const seen = new FormData(form).get("seen");
  if (draftOf(form) === "") dropDraft(form);
  else if (seen && !begun.has(form)) begun.set(form, String(seen));
}

/** @param {HTMLFormElement} form */
function dropDraft(form) {
  begun.delete(form);
  if (form.matches("#unsent *")) form.remove();
}

/**
 * A draft whose form has left the page waits outside it, until a form for the same task is back.
 * @param {HTMLFormElement} form
 * @param {boolean} hadFocus
 */
function keepDraft(form, hadFocus) {
  const heir = document.querySelector(`main #${CSS.escape(form.id)}`);
  const field = (heir ?? form).querySelector("textarea");
  if (!heir && !form.isConnected) byId("unsent")?.append(form);
  if (heir && heir !== form && field) {
    field.value = draftOf(form);
    begun.set(heir, begun.get(form) ?? "");
    form.remove();
  }
  if (hadFocus) field?.focus({ preventScroll: true });
}

// Patching

/** @param {Node} node */
const idOf = (node) => (node instanceof Element ? node.id : "");

/**
 * Makes `old` like `fresh`, and touches only what differs.
 * @param {Node} old
 * @param {Node} fresh
 */
function patch(old, fresh) {
  if (!(old instanceof Element && fresh instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
  } else if (!old.matches("#transcript, .refusal") && !old.isEqualNode(fresh)) {
    old.getAttributeNames().forEach((name) => fresh.hasAttribute(name) || old.removeAttribute(name));
    for (const { name, value } of fresh.attributes) {
      if (old.getAttribute(name) !== value) old.setAttribute(name, value);
    }
    patchChildren(old, fresh);
  }
}

/**
 * Children are paired by id, or else by order.
 * @param {Element} old
 * @param {Element} fresh
 */
function patchChildren(old, fresh) {
  const unpaired = [...old.childNodes];
  const children = [...fresh.childNodes].map((child) => {
    const place = unpaired.findIndex((it) => it.nodeName === child.nodeName && idOf(it) === idOf(child));
    if (place < 0) return child;
    const [partner] = unpaired.splice(place, 1);
    patch(partner, child);
    return partner;
  });
  unpaired.forEach((it) => it.remove());

  let next = old.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else old.insertBefore(child, next);
  }
}

/** @param {ParentNode} within */
function tellTimes(within) {
  for (const time of within.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    const minutes = Math.floor((Date.now() - date.getTime()) / 60_000);
    const [count, unit] = minutes < 60 ? [minutes, "m"] : minutes < 2880 ? [minutes / 60, "h"] : [minutes / 1440, "d"];
    const age = minutes < 1 ? "now" : `${Math.floor(count)}${unit}`;
    if (time.textContent !== age) time.textContent = age;
    time.title = date.toString();
  }
}

let isFetching = false;
let isBehind = false;

/** One fetch is under way at a time, and one more follows if anything changed meanwhile. */
async function refresh() {
  isBehind = true;
  if (isFetching) return;
  isFetching = true;
  try {
    while (isBehind) {
      isBehind = false;
      const response = await fetch(location.href);
      if (response.status === 401) location.reload();
      if (response.ok) show(new DOMParser().parseFromString(await response.text(), "text/html"));
    }
  } catch {
    // The stream of changes breaks too, and asks again when it is back.
  } finally {
    isFetching = false;
  }
}

/** @param {Document} page */
function show(page) {
  const [old, fresh] = [byId("main"), page.getElementById("main")];
  if (!old || !fresh) return;
  const focused = document.activeElement;
  const drafts = [...document.forms].filter((form) => draftOf(form) !== "");
  tellTimes(fresh);
  patch(old, fresh);
  document.title = page.title;
  if (focused?.id && document.activeElement === document.body) byId(focused.id)?.focus({ preventScroll: true });
  drafts.forEach((form) => keepDraft(form, form.contains(focused)));
}

// Streams. A browser has six connections to a server, so a hidden tab gives its own up.

/** @type {EventSource | undefined} */
let changes;
/** @type {EventSource | undefined} */
let passages;
let place = "";

function listen() {
  changes?.close();
  passages?.close();
  if (document.hidden || !isLive) return;

  changes = new EventSource("/live");
  changes.onmessage = () => {
    byId("away")?.toggleAttribute("hidden", true);
    followTranscript();
    refresh();
  };
  changes.onerror = () => {
    changes?.close();
    setTimeout(reconnect, RETRY_MS);
  };
}

function reconnect() {
  if (changes?.readyState !== EventSource.CLOSED || document.hidden) return;
  byId("away")?.toggleAttribute("hidden", false);
  refresh();
  listen();
}

/** A transcript's stream ends when its task stops, and is opened again at the next change. */
function followTranscript() {
  const pane = byId("transcript");
  if (!pane || (passages && passages.readyState !== EventSource.CLOSED)) return;

  const source = (passages = new EventSource(`${pane.dataset.source}?${place}`));
  source.onerror = () => source.close();
  source.addEventListener("end", () => source.close());
  source.onmessage = (event) => {
    /** @type {{ heading: string | null, text: string, place: string }} */
    const passage = JSON.parse(event.data);
    const isAtEnd = pane.scrollHeight - pane.scrollTop - pane.clientHeight < 40;
    if (passage.heading) pane.append(Object.assign(document.createElement("b"), { textContent: passage.heading }));
    pane.append(passage.text);
    while (pane.childNodes.length > 1 && (pane.textContent ?? "").length > TRANSCRIPT_LETTERS) pane.firstChild?.remove();
    if (isAtEnd) pane.scrollTop = pane.scrollHeight;
    place = passage.place;
  };
}

// Forms

let toastTimer = 0;

/** @param {string} text */
function toast(text) {
  byId("toast")?.replaceChildren(text);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => byId("toast")?.replaceChildren(), TOAST_MS);
}

/** @type {WeakSet<HTMLFormElement>} */
const sending = new WeakSet();

/** @param {SubmitEvent} event */
async function send(event) {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.method !== "post") return;
  event.preventDefault();
  if (sending.has(form) || (form.dataset.confirm && !confirm(form.dataset.confirm))) return;

  const fields = [...new FormData(form, event.submitter)].map(([name, value]) => [name, String(value)]);
  const body = new URLSearchParams(fields);
  const seen = begun.get(form);
  if (seen) body.set("seen", seen);

  const headers = { "fleet-key": localStorage.getItem("key") ?? "" };
  sending.add(form);
  try {
    const response = await fetch(form.action, { method: "POST", headers, body });
    if (response.ok) return settle(form, await response.json());
    // Having been told that the task has moved on, its writer may send the draft for the state that is shown.
    if (response.status === 409) begun.delete(form);
    refuse(form, response.status === 401 ? "This browser must sign in again. Run `fleet web`." : await response.text());
  } catch {
    refuse(form, "The controller didn't answer, so that may not have been done.");
  } finally {
    sending.delete(form);
  }
}

/**
 * @param {HTMLFormElement} form
 * @param {{ go?: string, note?: string }} outcome
 */
function settle(form, outcome) {
  if (outcome.go) return location.assign(outcome.go);
  form.reset();
  dropDraft(form);
  form.querySelector(".refusal")?.replaceChildren();
  toast(outcome.note ?? "");
  refresh();
}

/**
 * @param {HTMLFormElement} form
 * @param {string} why
 */
function refuse(form, why) {
  const line = form.querySelector(".refusal");
  if (line && draftOf(form) !== "") line.replaceChildren(why);
  else toast(why);
}

// Keys

/** @param {KeyboardEvent} event */
function press(event) {
  const field = event.target;
  if (field instanceof HTMLTextAreaElement && event.key === "Enter" && (event.ctrlKey || event.metaKey)) {
    // With a choice of buttons, none is the default.
    const buttons = field.form?.querySelectorAll("button");
    if (buttons?.length === 1) buttons[0].click();
  }
  const isTyping = field instanceof Element && field.matches("input, textarea, select");
  if (isTyping || event.ctrlKey || event.metaKey || event.altKey) return;

  const stops = [...document.querySelectorAll(".stop")].filter((it) => it instanceof HTMLElement || it instanceof SVGElement);
  const at = stops.findIndex((it) => it === document.activeElement);
  if (event.key === "j") stops[Math.min(at + 1, stops.length - 1)]?.focus();
  else if (event.key === "k") stops[Math.max(at - 1, 0)]?.focus();
  else if (event.key === "n") byId("new")?.click();
  else if (event.key === "/") byId("find")?.focus();
  else return;
  event.preventDefault();
}

keepKey();
tellTimes(document);
setInterval(() => tellTimes(document), 60_000);
listen();
document.addEventListener("visibilitychange", listen);
document.addEventListener("input", noteDraft);
document.addEventListener("submit", send);
document.addEventListener("keydown", press);
