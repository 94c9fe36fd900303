// Keeps a page live, words its times, and sends its forms to the API.

const POLL = 3000; // Other processes' events are not in the stream.
const THROTTLE = 400;
const FLOOD = 100; // After this many events between two refreshes, polling does as well and costs less.
const SETTLE = 1500; // How long a request's buttons ignore clicks after they have moved.

const main = document.querySelector("main");
const all = (selector, root = main) => [...root.querySelectorAll(selector)];

// Times

const relative = new Intl.RelativeTimeFormat("en");
const short = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "numeric", minute: "2-digit" });
const long = new Intl.DateTimeFormat(undefined, { dateStyle: "full", timeStyle: "long" });
const UNITS = [["day", 86400], ["hour", 3600], ["minute", 60], ["second", 1]];
let fetchedAt = performance.now();

function distance(seconds) {
  const [unit, length] = UNITS.find(([, length]) => Math.abs(seconds) >= length * 1.5) ?? [];
  return unit ? relative.format(Math.round(seconds / length), unit) : "just now";
}

function localize(root) {
  const now = Date.parse(root.dataset.now) + performance.now() - fetchedAt;
  for (const time of all("time", root)) {
    const at = new Date(time.dateTime);
    const words = time.matches(".relative") ? distance((at - now) / 1000) : short.format(at);
    if (time.textContent !== words) time.textContent = words;
    time.title ||= long.format(at);
  }
  for (const input of all("input[data-time]:not([value])", root)) {
    const at = new Date(input.dataset.time);
    input.defaultValue = new Date(at - at.getTimezoneOffset() * 60000).toISOString().slice(0, 16);
  }
}

// Refreshing

function isChanged(field) {
  if (field.type === "checkbox") return field.checked !== field.defaultChecked;
  if (field.type === "select-one") return !field.selectedOptions[0].defaultSelected;
  return field.value !== field.defaultValue;
}

const isEdited = (node) => node instanceof Element && all("[name]", node).some(isChanged);

/** Makes `old` like `fresh` in place, so that focus, selection, scroll and open `details` stay as they are. */
function morph(old, fresh) {
  if (!(old instanceof Element)) {
    if (old.nodeValue !== fresh.nodeValue) old.nodeValue = fresh.nodeValue;
    return;
  }
  // A form in use keeps its defaults too, since they tell which fields the person has changed.
  if (old.matches("form") && (isEdited(old) || old.querySelector("[name]:focus"))) return;
  for (const name of new Set([...old.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || name === "aria-disabled" || value === old.getAttribute(name)) continue;
    if (value === null) old.removeAttribute(name);
    else old.setAttribute(name, value);
  }

  // A node with an id stands only for itself, so no approval's button ever becomes another's.
  const key = (node) => `${node.nodeName}#${node.id ?? ""}`;
  const spare = Map.groupBy(old.childNodes, key);
  const pairs = [...fresh.childNodes].map((node) => [spare.get(key(node))?.shift(), node]);
  const gone = new Set([...spare.values()].flat());
  for (const node of gone) {
    if (isEdited(node)) node.classList.add("gone");
    else node.remove();
  }
  let next = old.firstChild;
  for (const [kept, node] of pairs) {
    // Moving an element would take its focus away, so text makes way for it.
    while (gone.has(next) || (kept instanceof Element && next instanceof Text)) next = next.nextSibling;
    if (kept === next) next = next.nextSibling;
    else old.insertBefore(kept ?? node, next);
    if (kept) morph(kept, node);
  }
  // A field that was once typed in no longer follows its default.
  if (old.matches("form")) old.reset();
}

const settling = new WeakMap();

function update(fresh) {
  const places = () => new Map(all(".need button").map((button) => [button, button.getBoundingClientRect()]));
  const [before, focused] = [places(), document.activeElement];
  fetchedAt = performance.now();
  localize(fresh);
  morph(main, fresh);
  if (focused !== document.activeElement) focused.focus({ preventScroll: true });

  // A click that was aimed before this refresh must not land on what has just come under the pointer.
  for (const [button, place] of places()) {
    const was = before.get(button);
    if (was && Math.hypot(was.x - place.x, was.y - place.y) < 2) continue;
    button.ariaDisabled = "true";
    clearTimeout(settling.get(button));
    settling.set(button, setTimeout(() => (button.ariaDisabled = null), SETTLE));
  }
}

function tell(words, tone) {
  const connection = document.getElementById("connection");
  if (connection.textContent !== words) Object.assign(connection, { textContent: words, className: `state ${tone}` });
}

async function refresh() {
  try {
    const response = await fetch(location.href, { signal: AbortSignal.timeout(20000) });
    if (response.redirected) return isEdited(main) ? tell("Logged out", "bad") : location.reload();
    if (!response.ok) return tell(response.status === 404 ? "No longer there" : "Not updating", "bad");
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    document.title = page.title;
    update(page.querySelector("main"));
    tell("Live", "good");
  } catch {
    tell("Reconnecting", "bad");
  }
}

let stream;
let heard = 0;
let rouse = () => {};
const pause = (time) => new Promise((resolve) => setTimeout(resolve, time));

function hear() {
  if (++heard > FLOOD) stream.close();
  rouse();
}

async function stayLive() {
  // A browser allows a host six connections, so a tab that nobody looks at holds none.
  document.addEventListener("visibilitychange", () => (document.hidden ? stream?.close() : hear()));
  setInterval(() => localize(main), 1000);
  for (;;) {
    if (!document.hidden && (!stream || stream.readyState === EventSource.CLOSED)) {
      stream = Object.assign(new EventSource(main.dataset.events), { onmessage: hear });
    }
    if (!heard) await Promise.race([pause(POLL), new Promise((resolve) => (rouse = resolve))]);
    const rest = heard > FLOOD ? POLL : THROTTLE;
    heard = 0;
    if (!document.hidden) await refresh();
    await pause(rest);
  }
}

// Forms

function toast(words, refused) {
  const note = Object.assign(document.createElement("p"), { textContent: words, onclick: () => note.remove() });
  if (refused) note.role = "alert";
  else setTimeout(() => note.remove(), 4000);
  document.getElementById("toast").replaceChildren(note);
}

async function call(method, path, body, headers) {
  const response = await fetch(path, {
    method,
    headers: { "x-wakeloop": "1", "content-type": "application/json", ...headers },
    body: JSON.stringify(body),
  });
  if (response.status === 401) {
    throw new Error(headers ? "This server has no such token." : "Your session has ended. Log in again in another tab.");
  }
  const answer = await response.json().catch(() => ({}));
  if (!response.ok) throw new Error(answer.message ?? `The server answered ${response.status}.`);
  return answer;
}

/** An edit sends only what was changed, so it undoes nothing that the agent wrote meanwhile. */
function bodyOf(form) {
  const body = JSON.parse(form.dataset.body ?? "{}");
  for (const field of all("[name]", form)) {
    if (form.dataset.method === "PATCH" ? !isChanged(field) : field.value === "") continue;
    if (field.type === "checkbox") body[field.name] = field.checked;
    else if (field.type === "datetime-local") body[field.name] = isChanged(field) ? new Date(field.value) : field.dataset.time;
    else body[field.name] = field.value;
  }
  return body;
}

async function send(form) {
  const { method = "POST", replaces, taken } = form.dataset;
  const path = form.getAttribute("action");
  if (form.id === "login") {
    // A header holds bytes, and the server reads them as UTF-8.
    const secret = String.fromCharCode(...new TextEncoder().encode(form.elements.token.value.trim()));
    return call(method, path, {}, { authorization: `Bearer ${secret}` });
  }
  const body = bodyOf(form);
  const answer = await call(method, path, body);
  // Given a title that is taken, the API answers with the goal that has it.
  if (taken && (answer.objective !== body.objective || answer.status !== "active")) throw new Error(taken);
  // A follow-up is edited by making the new one first, so a failure between the two calls loses nothing.
  if (replaces && answer.number !== Number(replaces)) await call("DELETE", `${path}/${replaces}`);
}

function putAway(form) {
  // A reason for denying must not keep a request on the page once it is approved.
  for (const each of form.closest(".need")?.querySelectorAll("form") ?? [form]) each.reset();
  const editor = form.closest("details");
  if (!editor) return;
  editor.open = false;
  editor.querySelector("summary").focus();
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.method !== "post") return;
  event.preventDefault();
  if (form.ariaBusy) return;
  if (form.querySelector("[aria-disabled]")) return toast("That request has just moved, so nothing was done.", true);
  if (form.dataset.confirm && !confirm(form.dataset.confirm)) return;
  form.ariaBusy = "true";
  try {
    await send(form);
    if (form.dataset.then) return location.replace(form.dataset.then);
    toast(form.dataset.done);
    putAway(form);
  } catch (error) {
    toast(error instanceof TypeError ? "The server could not be reached." : error.message, true);
  }
  form.ariaBusy = null;
  hear();
});

document.addEventListener("click", ({ target }) => target.type === "reset" && putAway(target.form));

function logInByLink() {
  const [, secret] = location.hash.match(/^#token=(.+)/) ?? [];
  if (!secret) return;
  history.replaceState(null, "", location.pathname + location.search);
  const form = document.getElementById("login");
  if (!form) return;
  form.elements.token.value = decodeURIComponent(secret);
  form.requestSubmit();
}

if (main.dataset.events) {
  localize(main);
  stayLive();
}
addEventListener("hashchange", logInByLink);
logInByLink();
