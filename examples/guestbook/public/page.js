/**
 * @typedef {{id: number, name: string, message: string, written_at: string, photo: ?string}} Note
 */

/** @param {string} selector @param {ParentNode} within @returns {any} */
const find = (selector, within = document) => within.querySelector(selector);

/** @param {string} path @param {RequestInit} [options] */
async function call(path, options) {
  const response = await fetch(path, options);
  if (!response.ok) {
    throw new Error(await response.text());
  }
  return response;
}

/** Does something, then shows the book as it is, or the problem. @param {() => unknown} action */
async function act(action) {
  try {
    await action();
    show(await (await call("/api/book")).json());
    find("#problem").textContent = "";
  } catch (error) {
    find("#problem").textContent = /** @type {Error} */ (error).message;
  }
}

const asAdmin = () => ({ Authorization: `Bearer ${encodeURIComponent(find("#key").value)}` });

/** @param {Note} note */
function card(note) {
  const item = find("#note").content.firstElementChild.cloneNode(true);
  find(".message", item).textContent = note.message;
  find("b", item).textContent = note.name;
  find("time", item).textContent =
    new Date(note.written_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });
  find("button", item).onclick = () =>
    act(() => call(`/api/notes/${note.id}`, { method: "DELETE", headers: asAdmin() }));
  if (note.photo) {
    const picture = { src: `/photos/${note.photo}`, alt: `A picture from ${note.name}` };
    item.prepend(Object.assign(new Image(), picture));
  }
  return item;
}

/** @param {{title: string, notice: ?string, notes: Note[]}} book */
function show({ title, notice, notes }) {
  document.title = find("#title").textContent = title;
  find("#notice").textContent = notice ?? find("#notice").textContent;
  find("#notes").replaceChildren(...notes.map(card));
}

/** @param {HTMLFormElement} form @param {(body: FormData) => Promise<unknown>} send */
function onSubmit(form, send) {
  form.onsubmit = async (event) => {
    event.preventDefault();
    find("button", form).disabled = true;
    await act(() => send(new FormData(form)));
    find("button", form).disabled = false;
  };
}

onSubmit(find("#write"), async (body) => {
  await call("/api/notes", { method: "POST", body });
  find("#write").reset();
});
onSubmit(find("#announce"), (body) =>
  call("/api/notice", { method: "PUT", headers: asAdmin(), body }));
act(() => {});
