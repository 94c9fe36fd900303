/** What went wrong. Only `unavailable` is tried again. */
export type ErrorCode =
  "unavailable" | "unauthorized" | "forbidden" | "not_found" | "invalid" | "version" | "format";

/** Why a stream is reconnecting, or has failed. It never holds the token. */
export class StreamError extends Error {
  override readonly name = "StreamError";

  constructor(
    readonly code: ErrorCode,
    message: string,
    /** The wait that the server asked for, in milliseconds. */
    readonly retryAfterMs = 0,
  ) {
    super(message);
  }
}
