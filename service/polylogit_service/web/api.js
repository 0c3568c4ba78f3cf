// The service's routes. Addresses are relative, so the page also works under a path prefix.

const KEY = "polylogit-key";
const POLL_MILLISECONDS = 120;

export const hasKey = () => Boolean(sessionStorage.getItem(KEY));
export const setKey = (key) => sessionStorage.setItem(KEY, key);

/** Resolves to the parsed reply, or a picture's blob; rejects with the service's own sentence. */
export async function call(method, path, body) {
  const key = sessionStorage.getItem(KEY);
  const headers = key ? { Authorization: `Bearer ${key}` } : {};
  if (body && !(body instanceof FormData)) {
    headers["Content-Type"] = "application/json";
    body = JSON.stringify(body);
  }
  const response = await fetch(path, { method, headers, body }).catch(() => {
    throw new Error(
      "The request did not get through; check that the service runs and the file is unchanged.",
    );
  });
  if (response.status === 204) return null;
  const isJson = response.headers.get("Content-Type")?.includes("json");
  const reply = await (isJson ? response.json() : response.blob());
  // A late refusal of a key that has since been replaced must not ask again.
  if (response.status === 401 && key === sessionStorage.getItem(KEY)) dispatchEvent(new Event("keyneeded"));
  if (!response.ok) throw new Error(reply.detail ?? `The service answered with status ${response.status}.`);
  return reply;
}

/** Posts a file with options: a list as a repeated field, a map as JSON text. */
export function upload(path, file, options = {}) {
  const form = new FormData();
  for (const [name, option] of Object.entries(options)) {
    for (const value of [option ?? []].flat()) {
      form.append(name, typeof value === "object" ? JSON.stringify(value) : value);
    }
  }
  form.append("file", file);
  return call("POST", path, form);
}

/** Trains as a job, passing each state of it to `watch`. Resolves to the model's ID, or null if cancelled. */
export async function train(file, options, watch) {
  let job = await upload("jobs", file, options);
  while (["queued", "running"].includes(job.status)) {
    watch(job);
    await new Promise((resolve) => setTimeout(resolve, POLL_MILLISECONDS));
    job = await call("GET", `jobs/${job.job_id}`);
  }
  if (job.status === "failed") throw new Error(job.error.detail);
  return job.model_id ?? null;
}
