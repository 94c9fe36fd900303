/** What the parts of the handle share. */

import { fromWire, toWire } from "../link/casing.js";
import { type Client, path, query, type Sending } from "../link/client.js";

const MAX_PAGE = 1_000;

type Query = Parameters<typeof query>[0];
type Segments = (string | number)[];

export class Calls {
  readonly #client: Client;

  constructor(
    /** The agent's name. */
    readonly name: string,
    client: Client,
  ) {
    this.#client = client;
  }

  /** @internal */
  protected get client(): Client {
    return this.#client;
  }

  /** @internal */
  protected route(segments: Segments): string {
    return path("v1", "agents", this.name, ...segments);
  }

  /** @internal */
  protected async send<T>(
    method: string,
    segments: Segments,
    sending: Sending & { query?: Query } = {},
  ): Promise<T> {
    const target = this.route(segments) + (sending.query ? query(sending.query) : "");
    return fromWire(
      await this.#client.request(method, target, { ...sending, body: toWire(sending.body) }),
    ) as T;
  }

  /**
   * Follows the pages, up to `limit` items or to the end.
   * @internal
   */
  protected async list<T>(segments: Segments, limit = Infinity, filter: Query = {}): Promise<T[]> {
    const found: T[] = [];
    for (let after = filter.after; found.length < limit;) {
      const query = { ...filter, after, limit: Math.min(limit - found.length, MAX_PAGE) };
      const page = await this.send<{ items: T[]; next?: string | null }>("GET", segments, { query });
      found.push(...page.items);
      after = page.next;
      if (after == null) break;
    }
    return found;
  }
}
