/** @typedef {{name: string, text: string, time: number}} Message */

/** @type {(selector: string, within?: ParentNode) => any} */
const find = (selector, within = document) => within.querySelector(selector);

const [door, say, list] = [find("#door"), find("#say"), find("#messages")];
const clock = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });

/** @type {WebSocket} */
let socket;
let myName = "";

/** @param {string} name */
function hueOf(name) {
  return [...name].reduce((sum, letter) => (sum * 31 + letter.charCodeAt(0)) % 360, 0);
}

/** @param {Message} message */
function render({ name, text, time }) {
  const item = find("#message").content.firstElementChild.cloneNode(true);
  item.classList.toggle("mine", name === myName);
  item.style.setProperty("--hue", hueOf(name));
  find(".face", item).textContent = [...name][0];
  find("b", item).textContent = name;
  find("time", item).textContent = clock.format(time);
  find("p", item).textContent = text;
  return item;
}

/** @param {string} text @param {boolean} online */
function showStatus(text, online) {
  find("#status").textContent = text;
  find("#status").classList.toggle("online", online);
  find("button", say).disabled = !online;
}

/** @param {{name?: string, history?: Message[], message?: Message, people?: number}} news */
function hear({ name, history, message, people }) {
  const isAtEnd = list.scrollHeight - list.scrollTop - list.clientHeight < 80;

  myName = name ?? myName;
  if (history) list.replaceChildren(...history.map(render));
  if (message) list.append(render(message));
  if (people) showStatus(people === 1 ? "Only you" : `${people} people`, true);
  if (isAtEnd || history || message?.name === myName) list.scrollTop = list.scrollHeight;
}

/**
 * A deploy leaves the socket open. This is for a lost network, or a restart of the Host.
 * @param {string} url @param {number} pause
 */
function connect(url, pause) {
  showStatus("Connecting…", false);
  socket = new WebSocket(url);
  socket.onopen = () => (pause = 500);
  socket.onmessage = (event) => hear(JSON.parse(event.data));
  socket.onclose = () => {
    showStatus("Connecting…", false);
    setTimeout(connect, pause * (1 + Math.random()), url, Math.min(pause * 2, 15000));
  };
}

door.elements.room.value = location.hash.slice(1) || "lobby";

door.addEventListener("submit", (/** @type {Event} */ event) => {
  const [name, room] = [door.elements.name.value.toWellFormed(), door.elements.room.value];

  event.preventDefault();
  location.hash = room;
  document.title = find("#room").textContent = `#${room}`;
  door.hidden = true;
  find("main").hidden = false;
  say.elements.text.focus();
  connect(`wss://${location.host}/rooms/${room}?name=${encodeURIComponent(name)}`, 500);
});

say.addEventListener("submit", (/** @type {Event} */ event) => {
  event.preventDefault();
  if (say.elements.text.value.trim()) socket.send(say.elements.text.value);
  say.reset();
});
