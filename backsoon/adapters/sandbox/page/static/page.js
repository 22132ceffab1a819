// Sends gestures, and shows the screens that come back. The server has escaped all that is in them.

const $ = (selector) => document.querySelector(selector);
const opened = new URLSearchParams(placeOf(location.pathname) ?? location.hash.slice(1));
opened.set("zone", Intl.DateTimeFormat().resolvedOptions().timeZone);
const socket = new WebSocket(`ws://${location.host}/screen?${opened}`);
const send = (gesture) => socket.send(JSON.stringify(gesture));
let draft = null; // an example that waits for a composer to appear
let fading;

socket.onmessage = (frame) => {
  const { html, address, remark } = JSON.parse(frame.data);
  if (remark) return tell(remark);
  draw(html);
  history.replaceState(null, "", `/#${new URLSearchParams(address)}`);
};
socket.onclose = () => tell("The demo has stopped. Start it again in the terminal.", true);

function tell(remark, lasting = false) {
  $("#remark").textContent = remark;
  clearTimeout(fading);
  if (!lasting) fading = setTimeout(() => ($("#remark").textContent = ""), 6000);
}

// Where a permalink to one of this workspace's messages leads.
function placeOf(path) {
  const found = path.match(/^\/archives\/(\w+)\/p(\d+)(\d{6})$/);
  return found && { place: found[1], thread: `${found[2]}.${found[3]}` };
}

function draw(html) {
  const lists = () => [...document.querySelectorAll(".scroll")];
  const scrolledBack = lists().filter((list) => list.scrollHeight - list.scrollTop - list.clientHeight > 40);
  const modal = $("#modal");
  const fresh = document.createElement("template");
  fresh.innerHTML = html;
  morph($("#screen"), fresh.content.firstElementChild);
  for (const list of lists()) if (!scrolledBack.includes(list)) list.scrollTop = list.scrollHeight;
  if ($("#modal") !== modal) ($("#modal textarea") ?? $("#modal button"))?.focus();
  if (draft) type(draft);
}

// Changes only what differs, so that focus, selections and half-typed text survive.
function morph(old, fresh) {
  if (old.isEqualNode(fresh)) return;
  if (!(old instanceof Element) || old.nodeName !== fresh.nodeName || old.id !== fresh.id) {
    return old.replaceWith(fresh);
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  const [had, wanted] = [[...old.childNodes], [...fresh.childNodes]];
  wanted.forEach((child, index) => (had[index] ? morph(had[index], child) : old.append(child)));
  had.slice(wanted.length).forEach((child) => child.remove());
}

function type(text) {
  const box = $("#say textarea");
  draft = box ? null : text;
  if (!box) return;
  box.value = text;
  box.focus();
}

document.addEventListener("click", (event) => {
  const target = event.target.closest("[data-send], [data-type], a");
  if (!target) return;
  if (target.dataset.send) return socket.send(target.dataset.send);
  if (target.dataset.type) {
    if (target.dataset.place) send({ do: "look", place: target.dataset.place });
    return type(target.dataset.type);
  }
  const place = target.port === location.port && placeOf(target.pathname);
  target.target = "_blank";
  if (!place) return;
  event.preventDefault();
  send({ do: "close" });
  send({ do: "look", ...place });
});

document.addEventListener("submit", (event) => {
  event.preventDefault();
  const form = event.target;
  const texts = [...form.querySelectorAll("textarea")].map((box) => box.value);
  if (form.id === "modal") return send({ do: "submit", texts });
  send({ do: "say", text: texts[0], threaded: form.id === "reply" });
  form.reset();
  const list = form.parentElement.querySelector(".scroll");
  list.scrollTop = list.scrollHeight;
});

document.addEventListener("keydown", (event) => {
  if (event.key === "Escape" && $("#modal")) send({ do: "close" });
  if (event.key === "Enter" && !event.shiftKey && !event.isComposing && event.target.matches(".composer textarea")) {
    event.preventDefault();
    event.target.form.requestSubmit();
  }
});
