/** A stand-in for Telegram's Bot API, with one person to talk to. */

import { setTimeout as sleep } from "node:timers/promises";

import { serve } from "./serving.ts";

const PERSON = { id: 42, is_bot: false, first_name: "Owner" };
const CHAT = { id: 42, type: "private" };

export class Telegram {
  url = "";
  readonly sent: string[] = [];
  readonly #updates: { update_id: number; message: object }[] = [];

  static async start(): Promise<Telegram> {
    const telegram = new Telegram();
    telegram.url = await serve(async (path, body: { text?: string; offset?: number }, response) => {
      const result = await telegram.#answer(path.split("/").at(-1), body);
      response
        .writeHead(200, { "content-type": "application/json" })
        .end(JSON.stringify({ ok: true, result }));
    });
    return telegram;
  }

  /** The person writes to the bot. */
  receive(text: string): void {
    const id = this.#updates.length + 1;
    const message = {
      message_id: 1000 + id,
      date: Math.floor(Date.now() / 1000),
      from: PERSON,
      chat: CHAT,
      text,
    };
    this.#updates.push({ update_id: id, message });
  }

  async #answer(method: string | undefined, { text = "", offset = 0 }): Promise<unknown> {
    switch (method) {
      case "getMe":
        return { id: 1, is_bot: true, first_name: "Agent", username: "agent_bot" };
      case "getUpdates":
        await sleep(500, undefined, { ref: false });
        return this.#updates.filter((it) => it.update_id >= offset);
      case "sendMessage":
        return { message_id: this.sent.push(text), date: 0, chat: CHAT };
      default:
        return true;
    }
  }
}
