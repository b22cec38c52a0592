// The token lives in this variable and nowhere else.
let token = "";

export const hasToken = () => token !== "";

export function setToken(text) {
  token = text.trim();
}

/** Throws an error with the response's `status`. The URL is relative to this file, whatever the gateway's prefix. */
export async function ask(path, body) {
  const response = await fetch(new URL(`api/${path}`, import.meta.url), {
    method: body ? "POST" : "GET",
    headers: {
      ...(token && { authorization: `Bearer ${token}` }),
      ...(body && { "content-type": "application/json" }),
    },
    body: body && JSON.stringify(body),
  });
  if (response.ok) return response.json();
  const { error } = await response.json().catch(() => ({}));
  throw Object.assign(new Error(error?.message ?? `The gateway answered ${response.status}`), {
    status: response.status,
  });
}
