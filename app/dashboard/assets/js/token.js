// The service's token: asked for at the first 401, and kept until the tab is closed.

import { h } from "./dom.js";
import { field } from "./forms/fields.js";

const KEY = "gemmtune.token";
const forget = document.getElementById("forget-token");
let asking = null;

export const storedToken = () => sessionStorage.getItem(KEY);

export function startToken() {
  forget.hidden = !storedToken();
  forget.addEventListener("click", () => {
    sessionStorage.removeItem(KEY);
    location.reload();
  });
}

/** Whether one was entered. Requests that wait at the same time share the dialog. */
export function askForToken() {
  return (asking ??= new Promise(openDialog).finally(() => (asking = null)));
}

function openDialog(resolve) {
  const token = field("token", "Token", { type: "password", autofocus: true });
  if (storedToken()) token.setError("The service refused this token.");
  sessionStorage.removeItem(KEY);

  function submit(event) {
    event.preventDefault();
    const text = token.input.value.trim();
    if (!/^[!-~]+$/.test(text)) return token.setError("A token is printable ASCII, without spaces.");
    sessionStorage.setItem(KEY, text);
    dialog.close();
  }

  function closed() {
    dialog.remove();
    forget.hidden = !storedToken();
    resolve(Boolean(storedToken()));
  }

  const dialog = h(
    "dialog",
    { "aria-label": "Token", onclose: closed },
    h(
      "form.stack",
      { onsubmit: submit },
      h("h2", "This service needs its token"),
      h("p.muted", "It is the value of ", h("code", "GEMMTUNE_TOKEN"), " where the service runs. This tab keeps it."),
      token,
      h("button.primary", "Continue"),
    ),
  );
  document.body.append(dialog);
  dialog.showModal();
}
