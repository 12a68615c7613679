// Fetches the pages, posts their forms to the API, gets signatures, and keeps live pages fresh. It
// builds no markup: whatever it shows is text, or a copy of what the server drew.

/** @typedef {Record<string, unknown>} Fields */
/** @typedef {{challenge: string, rp_id: string, credential_ids: string[]}} Challenge */
/**
 * @typedef {{error?: string, message?: string, page?: string, token?: string, name?: string,
 *   confirm?: string[], seen?: string, ticket?: string, job?: string} & Partial<Challenge>} Reply
 */

const POLL_MS = 1500;
const TOAST_MS = 7000;
const SAVE_MS = 60_000;
// Storage, unlike a cookie, belongs to this port alone.
const TOKEN = "token";
const DRAFT = "draft";
let toastTimer = 0;
/** Where the pointer last was, and whether a refresh has put another control under it. */
const pointer = { x: -1, y: -1, surprised: false };

/** The server said no. */
class Refusal extends Error {
  /** @param {number} status @param {string} message */
  constructor(status, message) {
    super(message);
    this.status = status;
  }
}

/**
 * @template {Element} T
 * @param {ParentNode} parent @param {string} selector @param {new () => T} type
 */
function find(parent, selector, type) {
  const found = parent.querySelector(selector);
  if (found instanceof type) return found;
  throw new Error(`the page has no ${selector}`);
}

/** @param {string} tag @param {string} text */
function element(tag, text) {
  return Object.assign(document.createElement(tag), { textContent: text });
}

/** @param {ArrayBuffer} bytes */
function encode(bytes) {
  const base64 = btoa(String.fromCharCode(...new Uint8Array(bytes)));
  return base64.replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
}

/** @param {string} text */
function decode(text) {
  const bytes = atob(text.replaceAll("-", "+").replaceAll("_", "/"));
  return Uint8Array.from(bytes, (byte) => byte.charCodeAt(0));
}

/** @param {string} text @param {boolean} [bad] */
function toast(text, bad = false) {
  const shown = find(document, "#toast", HTMLElement);
  if (shown.textContent !== text) shown.textContent = text;
  shown.classList.toggle("bad", bad);
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => shown.replaceChildren(), TOAST_MS + 40 * text.length);
}

/** @param {unknown} error */
function explain(error) {
  if (error instanceof DOMException) return "The passkey gave no answer, so nothing was signed.";
  if (error instanceof TypeError) return "The server cannot be reached.";
  const text = error instanceof Error ? error.message : String(error);
  return `${text.charAt(0).toUpperCase()}${text.slice(1)}${text.endsWith(".") ? "" : "."}`;
}

/** Says why a form failed, beside it. @param {HTMLFormElement} form @param {unknown} error */
function complain(form, error) {
  const fault = element("p", explain(error));
  fault.className = "fault";
  fault.role = "alert";
  if (form.matches(".stack")) form.append(fault);
  else (form.closest(".answers, .title, .spread") ?? form).after(fault);
}

/** Where a form posts. A field named `action` hides that property. @param {Element} form */
function target(form) {
  return form.getAttribute("action") ?? "";
}

/**
 * Asks the server with the token, and leaves for the sign-in if that is no good.
 * @param {string} path @param {Fields} [fields] What to post.
 */
async function request(path, fields) {
  const authorization = `Bearer ${localStorage.getItem(TOKEN) ?? "none"}`;
  const headers = { "content-type": "application/json", authorization };
  const response = await fetch(path, { headers, ...(fields && { method: "POST", body: JSON.stringify(fields) }) });
  if (path === "/login" || !(response.status === 401 || response.redirected)) return response;
  location.replace(`/login?${new URLSearchParams({ next: location.pathname + location.search })}`);
  throw new Refusal(401, "sign in to go on");
}

/** @param {Response} response */
async function accepted(response) {
  if (response.ok) return response;
  const { error } = await response.json().catch(() => ({ error: response.statusText }));
  throw new Refusal(response.status, error);
}

/** @param {string} path @param {Fields} fields @returns {Promise<Reply>} */
async function post(path, fields) {
  const reply = await (await request(path, fields).then(accepted)).json();
  if (path === "/login") localStorage.setItem(TOKEN, reply.token);
  return reply;
}

/** The page at this address, as the server draws it now. */
async function drawn() {
  const response = await request(location.href);
  return { status: response.status, page: new DOMParser().parseFromString(await response.text(), "text/html") };
}

/** Saves what a link leads to, since the browser would ask without the token. @param {HTMLAnchorElement} link */
async function download(link) {
  toast("Downloading…");
  const response = await request(link.href).then(accepted);
  const name = response.headers.get("content-disposition")?.split('"')[1] ?? "";
  const href = URL.createObjectURL(await response.blob());
  Object.assign(document.createElement("a"), { href, download: name }).click();
  setTimeout(() => URL.revokeObjectURL(href), SAVE_MS);
}

/** Has a passkey answer a challenge. @param {Partial<Challenge>} asked */
async function assert({ challenge = "", rp_id = "", credential_ids = [] }) {
  const credential = await navigator.credentials.get({
    publicKey: {
      challenge: decode(challenge),
      rpId: rp_id,
      allowCredentials: credential_ids.map((id) => ({ type: "public-key", id: decode(id) })),
      userVerification: "required",
    },
  });
  const { id, response } = /** @type {PublicKeyCredential} */ (credential);
  const answer = /** @type {AuthenticatorAssertionResponse} */ (response);
  return {
    credential_id: id,
    authenticator_data: encode(answer.authenticatorData),
    client_data: encode(answer.clientDataJSON),
    signature: encode(answer.signature),
  };
}

/** Makes a passkey. Its operator's signature vouches for it. @param {DOMStringMap} asked */
async function create({ origin, user = "" }) {
  if (origin !== location.origin || !isSecureContext) {
    throw new Error(`a passkey needs this page at ${origin}, on localhost or over HTTPS`);
  }
  const random = () => crypto.getRandomValues(new Uint8Array(32));
  const credential = await navigator.credentials.create({
    publicKey: {
      challenge: random(),
      rp: { name: "Assize" },
      user: { id: random(), name: user, displayName: user },
      pubKeyCredParams: [-7, -8, -257].map((alg) => ({ type: "public-key", alg })),
      authenticatorSelection: { residentKey: "preferred", userVerification: "required" },
    },
  });
  const { id, response } = /** @type {PublicKeyCredential} */ (credential);
  const made = /** @type {AuthenticatorAttestationResponse} */ (response);
  const key = made.getPublicKey() ?? new ArrayBuffer(0);
  return { credential_id: id, public_key: encode(key), algorithm: made.getPublicKeyAlgorithm() };
}

/** Runs `work` for a form, one at a time. @param {HTMLFormElement} form @param {() => Promise<void>} work */
async function attend(form, work) {
  if (form.ariaBusy) return;
  for (const fault of document.querySelectorAll(".fault")) fault.remove();
  form.ariaBusy = "true";
  await work().catch((error) => complain(form, error));
  form.ariaBusy = null;
}

/**
 * Opens a dialog, and tells whether its form was sent.
 * @param {string} id @param {string | undefined} title @param {(Node | string)[]} shown
 * @returns {Promise<boolean>}
 */
function ask(id, title, shown) {
  const dialog = find(document, id, HTMLDialogElement);
  if (title) find(dialog, "h2", HTMLElement).textContent = title;
  find(dialog, ".shown", HTMLElement).replaceChildren(...shown);
  let sent = false;
  dialog.onsubmit = () => void (sent = true);
  dialog.showModal();
  // The focus is on a button below, and a long text must be seen from its start.
  dialog.scrollTop = 0;
  return new Promise((resolve) => (dialog.onclose = () => resolve(sent)));
}

/**
 * Shows once more what is to be signed, and posts it with a fresh proof.
 * @param {HTMLFormElement} source @param {string} title @param {Fields} fields
 * @returns {Promise<Reply | undefined>}
 */
async function sign(source, title, fields) {
  const dialog = find(document, "#sign", HTMLDialogElement);
  const form = find(dialog, "form", HTMLFormElement);
  const passphrase = find(form, "[name=passphrase]", HTMLInputElement);
  const passkey = find(form, "[name=passkey]", HTMLButtonElement);
  passkey.hidden = document.body.dataset.passkeyOrigin !== location.origin;
  find(form, "[name=sign]", HTMLElement).classList.toggle("primary", passkey.hidden);

  /** @type {Promise<Reply> | undefined} */
  let outcome;
  /** @param {Fields} proof */
  const send = async (proof) => {
    let reply = await post(target(source), { ...fields, ...proof });
    while (reply.challenge) reply = await post("/api/assertion", await assert(reply));
    return reply;
  };
  /** A wrong proof can be tried again. Any other refusal is the page's. @param {Fields} proof */
  const attempt = (proof) =>
    attend(form, async () => {
      outcome = send(proof);
      await outcome.catch((error) => {
        if (error instanceof Refusal && ![403, 429].includes(error.status)) return;
        outcome = undefined;
        throw error;
      });
      dialog.close();
    });
  passkey.onclick = () => attempt({ passkey: true });
  form.onsubmit = (event) => {
    event.preventDefault();
    attempt({ passphrase: passphrase.value });
    passphrase.value = "";
  };
  const parts = source.closest("article")?.querySelectorAll("[data-shown]") ?? [];
  const typed = source.querySelectorAll("input:not([type=hidden]), option:checked");
  const texts = [...typed].map((it) => (it instanceof HTMLInputElement ? it.value : it.textContent));
  const shown = [...parts].map((part) => part.cloneNode(true));
  await ask("#sign", title, [...shown, ...texts.map((text) => element("strong", text ?? ""))]);
  form.reset();
  return outcome;
}

/** @param {HTMLFormElement} form @param {HTMLElement | null} submitter */
async function submit(form, submitter) {
  /** @type {Fields} */
  const fields = {};
  for (const [name, value] of new FormData(form, submitter)) {
    const typed = form.querySelector(`[name="${name}"][data-json]`);
    fields[name] = typed ? JSON.parse(String(value)) : value;
  }
  if (form.dataset.list) fields[form.dataset.list] = new FormData(form).getAll(form.dataset.list);
  const { sign: title, confirm, passkey, next } = { ...form.dataset, ...submitter?.dataset };
  if (confirm && !(await ask("#confirm", confirm, []))) return;
  if (passkey === "create") Object.assign(fields, await create(form.dataset));
  if (passkey === "get") {
    const asked = await post("/login/challenge", {});
    Object.assign(fields, { ticket: asked.ticket, assertion: await assert(asked) });
  }
  const whole = form.closest("[data-whole]")?.getAttribute("data-whole");
  const reply = await (title ? sign(form, title, fields) : post(target(form), fields)).catch((error) => {
    // What was shown is out of date, so it is shown again.
    if (whole && error instanceof Refusal && error.status === 409) return { error: explain(error), page: whole };
    throw error;
  });
  if (reply) await conclude(form, fields, reply, next);
}

/**
 * @param {HTMLFormElement} form @param {Fields} fields @param {Reply} reply
 * @param {string | undefined} next
 * @returns {Promise<void>}
 */
async function conclude(form, fields, reply, next) {
  if (reply.confirm) {
    const lines = reply.confirm.map((line) => element("li", line));
    if (!(await ask("#confirm", reply.message, lines))) return;
    return conclude(form, fields, await post(target(form), { ...fields, seen: reply.seen }), next);
  }
  if (reply.token && reply.name) await ask("#token", `The token of ${reply.name}`, [reply.token]);
  const said = reply.error ?? reply.message;
  if (said && !reply.job) sessionStorage.setItem("said", JSON.stringify([said, Boolean(reply.error)]));
  // A list of things to work through stays on the screen.
  const page = next ?? (form.closest("[data-stay]") ? undefined : reply.page) ?? location.pathname;
  if (page === location.pathname) location.reload();
  else location.assign(page);
}

/** Draws a live page anew when it has changed, unless the person is in the middle of something. */
async function refresh() {
  const main = find(document, "main", HTMLElement);
  const isTyping = () => document.activeElement instanceof HTMLInputElement;
  const occupied = () =>
    document.querySelector("dialog[open], [aria-busy]") || (!isTyping() && getSelection()?.toString());
  if (!main.dataset.live || document.hidden || occupied()) return;
  if (main.dataset.live === "ledger") {
    const pulse = await request("/api/pulse");
    if (String((await pulse.json()).entries) === main.dataset.entries) return;
  }
  const { status, page } = await drawn();
  const fresh = find(page, "main", HTMLElement);
  if (occupied() || status >= 500 || fresh.isEqualNode(main)) return;
  const focused = main.contains(document.activeElement) ? document.activeElement : null;
  const pointedAt = () => document.elementFromPoint(pointer.x, pointer.y)?.closest("form")?.getAttribute("action");
  const [before, anchor] = [pointedAt(), main.querySelector(".hold:hover") ?? focused?.closest(".hold")];
  const top = anchor?.getBoundingClientRect().top ?? 0;
  main.replaceWith(fresh);
  carryOver(main, fresh, focused);
  const moved = (document.getElementById(anchor?.id ?? "")?.getBoundingClientRect().top ?? top) - top;
  // A short page needs room to scroll.
  if (moved > 0) fresh.style.minHeight = `${scrollY + innerHeight + moved}px`;
  scrollBy(0, moved);
  pointer.surprised ||= Boolean(pointedAt()) && pointedAt() !== before;
  const around = document.getElementById(focused?.closest("[id]")?.id ?? "");
  const same = [...(around?.querySelectorAll("a, button") ?? [])].find((it) => it.isEqualNode(focused));
  if (same instanceof HTMLElement) same.focus({ preventScroll: true });
  follow();
}

/**
 * Keeps what the person has typed and unfolded.
 * @param {HTMLElement} old @param {HTMLElement} fresh @param {Element | null} focused
 */
function carryOver(old, fresh, focused) {
  for (const { id } of old.querySelectorAll("details[open][id]")) document.getElementById(id)?.setAttribute("open", "");
  const name = (/** @type {HTMLInputElement} */ input) => `${input.form && target(input.form)} ${input.name}`;
  for (const input of old.querySelectorAll("input")) {
    const twin = [...fresh.querySelectorAll("input")].find((it) => it.type === "text" && name(it) === name(input));
    if (!twin) continue;
    twin.value = input.value;
    if (input !== focused) continue;
    twin.focus({ preventScroll: true });
    twin.setSelectionRange(input.selectionStart, input.selectionEnd);
  }
}

/** Keeps a draft in this tab, with the constitution that it was made from. @param {HTMLFormElement} form */
function keepDraft(form) {
  const [text, seen] = [find(form, "textarea", HTMLTextAreaElement), find(form, "[name=seen]", HTMLInputElement)];
  const kept = JSON.parse(sessionStorage.getItem(DRAFT) ?? "null");
  if (kept && kept.text !== text.value) {
    [text.value, seen.value] = [kept.text, kept.seen];
    form.closest("details")?.setAttribute("open", "");
  }
  form.oninput = () => sessionStorage.setItem(DRAFT, JSON.stringify({ text: text.value, seen: seen.value }));
  find(form, "[data-forgets]", HTMLButtonElement).onclick = () => {
    sessionStorage.removeItem(DRAFT);
    location.reload();
  };
}

/** A job that has ended leads on to its result. */
function follow() {
  const link = document.querySelector("a[data-follow]");
  if (link instanceof HTMLAnchorElement) location.replace(link.href);
}

async function watch() {
  await refresh().catch((error) => {
    if (!(error instanceof Refusal)) toast("The server does not answer, so this page may be out of date.", true);
  });
  setTimeout(watch, document.querySelector("[data-live=job]") ? POLL_MS / 3 : POLL_MS);
}

/** Puts the page in the shell's place. The browser found the shell too short to scroll back. */
async function fill() {
  const { page } = await drawn();
  document.title = page.title;
  document.body.replaceWith(page.body);
  const [arrival] = /** @type {PerformanceNavigationTiming[]} */ (performance.getEntriesByType("navigation"));
  const place = `scrolled ${location.href}`;
  if (arrival?.type !== "navigate") scrollTo(0, Number(sessionStorage.getItem(place)));
  addEventListener("pagehide", () => sessionStorage.setItem(place, String(scrollY)));
}

async function start() {
  if ("shell" in document.body.dataset) await fill();
  follow();
  const [said, bad] = JSON.parse(sessionStorage.getItem("said") ?? "[]");
  sessionStorage.removeItem("said");
  if (said) toast(said, bad);
  const draft = document.querySelector("form[data-keep]");
  if (draft instanceof HTMLFormElement) keepDraft(draft);
  document.querySelector(".node.focused")?.scrollIntoView({ block: "nearest", inline: "center" });
  if (document.querySelector("[data-live]")) setTimeout(watch, POLL_MS / 3);
}

/** @param {unknown} error */
function report(error) {
  toast(explain(error), true);
}

document.addEventListener("click", (event) => {
  const link = event.target;
  if (!(link instanceof HTMLAnchorElement) || !link.hasAttribute("download")) return;
  event.preventDefault();
  download(link).catch(report);
});

document.addEventListener("pointermove", ({ clientX: x, clientY: y }) => {
  if (Math.hypot(x - pointer.x, y - pointer.y) > 3) Object.assign(pointer, { x, y, surprised: false });
});

document.addEventListener(
  "click",
  (event) => {
    // A click by the keyboard has no detail.
    if (!pointer.surprised || !event.detail) return;
    pointer.surprised = false;
    event.preventDefault();
    toast("The list has just changed, so that click did nothing.", true);
  },
  { capture: true },
);

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.method !== "post") return;
  event.preventDefault();
  attend(form, () => submit(form, event.submitter));
});

document.addEventListener("click", ({ target: button }) => {
  if (!(button instanceof HTMLButtonElement)) return;
  const dialog = button.closest("dialog");
  if (button.dataset.opens) find(document, `#${button.dataset.opens}`, HTMLDialogElement).showModal();
  if ("closes" in button.dataset) dialog?.close();
  if ("copies" in button.dataset && dialog) {
    const token = find(dialog, ".shown", HTMLElement);
    getSelection()?.selectAllChildren(token);
    navigator.clipboard?.writeText(token.innerText).then(() => (button.textContent = "Copied"));
  }
});

start().catch(report);
