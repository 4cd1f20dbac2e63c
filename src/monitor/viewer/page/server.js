// Requests to `bt view`.

// When the `bt view` that gave this page its data was started.
let started = null;

// The data at `path`. `query` may name a run and a moment; null leaves one out.
// The page is loaded again if another `bt view` answers.
export async function get(path, query, timeoutMs) {
  const search = new URLSearchParams(Object.entries(query).filter(([, value]) => value !== null));
  let response, data;
  try {
    response = await fetch(`${path}?${search}`, { signal: AbortSignal.timeout(timeoutMs) });
    if (!response.ok) throw new Error(await response.text());
    data = await response.json();
  } catch (error) {
    throw new Error(`Contact with bt view is lost. Is it still running? (${error.message})`);
  }
  started ??= response.headers.get("Server-Started");
  if (started !== response.headers.get("Server-Started")) {
    location.reload();
    await new Promise(() => {});
  }
  if (data?.error) throw new Error(`That moment cannot be shown, because ${data.error}.`);
  return data;
}
