// Talks to the server. The token moves from the address into this origin's storage, which no other port can read.

export function adoptToken() {
  const token = location.hash.match(/^#token=([\w-]+)$/)?.[1];
  if (!token) return;
  localStorage.setItem("token", token);
  history.replaceState(null, "", "#/");
}

export class Refusal extends Error {}

async function request(path, options = {}) {
  const headers = { authorization: `Bearer ${localStorage.getItem("token")}` };
  const response = await fetch(`api/${path}`, { ...options, headers }).catch(() => {
    throw new Refusal("Trivet does not answer. Is `trivet web` still running?");
  });
  if (!response.ok) throw new Refusal(await response.text());
  return response;
}

export async function get(path) {
  return (await request(path)).json();
}

export async function post(path, body) {
  const response = await request(path, { method: "POST", body: JSON.stringify(body) });
  return response.status === 204 ? null : response.json();
}

export async function download(path) {
  const response = await request(path);
  const link = document.createElement("a");
  link.download = response.headers.get("content-disposition").match(/filename="(.*)"/)[1];
  link.href = URL.createObjectURL(await response.blob());
  link.click();
  URL.revokeObjectURL(link.href);
}
