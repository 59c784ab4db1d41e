// The address is #key=KEY/screen?parameters. Browsers send no fragment, so no proxy can log the key.

const parts = () => location.hash.match(/^#?(?:key=([^/#]*))?[/#]?(.*)$/).slice(1);

export const KEY = parts()[0] ?? new URLSearchParams(location.search).get("key"); // people still hold links with ?key=
export const linkTo = (screen, key = KEY) => `#key=${key}${screen && `/${screen}`}`;
export const go = (screen) => (location.hash = linkTo(screen));

/** The screen's name, and its parameters. */
export function place() {
  const [name, query] = parts()[1].split("?");
  return [name, new URLSearchParams(query)];
}

function keepKey() {
  const [key, screen] = parts();
  if (key !== undefined && key !== KEY) location.reload();
  else if (KEY) history.replaceState(null, "", location.pathname + linkTo(screen));
}

keepKey();
addEventListener("hashchange", keepKey);
