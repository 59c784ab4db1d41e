// Sending a file to the server.

import { call, state } from "./api.js";
import { h } from "./dom.js";

export const ENCODINGS = [["", "UTF-8"], ["cp1252", "Western (Windows)"], ["utf-16", "UTF-16"], ["cp1250", "Central European"], ["cp1251", "Cyrillic"], ["shift_jis", "Japanese"], ["gb18030", "Chinese"]];

export async function upload(file) {
  if (file.size > state.most_upload_bytes) throw new Error(`${file.name} is larger than the limit. Split it, or start the project with “Choose a folder”.`);
  return call("PUT", `upload?${new URLSearchParams({ name: file.name })}`, file);
}

export function fileButton(text, take, kind = "") {
  const onchange = () => {
    if (input.files[0]) take(input.files[0]);
    input.value = "";
  };
  const input = h("input.unseen", { type: "file", onchange });
  return h(`label.button${kind}`, text, input);
}
