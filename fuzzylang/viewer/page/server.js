// Requests to the server. Addresses are relative, so they carry the token.

export class Refusal extends Error {}

export async function ask(name, question = {}) {
  const reply = await fetch(`ask/${name}`, { method: "POST", body: JSON.stringify(question) });
  if (!reply.ok) throw new Refusal(await reply.text());
  return reply.json();
}

/** Run a task now or, if it is running, once more when it ends. So a moving slider never builds a queue. */
export function oneAtATime(task, failed) {
  let isRunning = false;
  let isWanted = false;
  return async function run() {
    isWanted = true;
    if (isRunning) return;
    isRunning = true;
    while (isWanted) {
      isWanted = false;
      await task().catch(failed);
    }
    isRunning = false;
  };
}
