/** What the package throws, and what your code can throw to be understood. */

/** The base of every error here. */
export class WakeloopError extends Error {
  override name = "WakeloopError";
}

/** An option or a rule is wrong, or the binary could not start. */
export class ConfigError extends WakeloopError {
  override name = "ConfigError";
}

/** The server gave no answer in time, so it may or may not have done what was asked. */
export class Unreachable extends WakeloopError {
  override name = "Unreachable";
}

/** The server refused a request. `code` is a word such as `not_found`, `invalid` or `not_open`. */
export class ApiError extends WakeloopError {
  override name = "ApiError";

  constructor(
    message: string,
    readonly code: string,
    readonly status: number,
  ) {
    super(message);
  }
}

/** An action gave no result. The message is written for the model. */
export class ActionError extends WakeloopError {
  override name = "ActionError";
  /** Whose action it was, if the envelope threw this. */
  tool?: string;
}

/** The action was not allowed, and did not run. */
export class Denied extends ActionError {
  override name = "Denied";
}

/** Nothing happened. Throw it from an effect, and the action may be tried again. */
export class NotDone extends ActionError {
  override name = "NotDone";
}

/** The action may have happened, and is blocked until someone finds out. */
export class Unknown extends ActionError {
  override name = "Unknown";
}

/** A person has been asked. The message is what a model should be given, as a result and not an error. */
export class Pending extends ActionError {
  override name = "Pending";
  /** The message as JSON. */
  result: unknown;
}

/** Throw it to have the next try put off, by `retryAfterSeconds` if that is known. */
export class RateLimited extends WakeloopError {
  override name = "RateLimited";

  constructor(
    message: string,
    readonly retryAfterSeconds?: number,
  ) {
    super(message);
  }
}

/** Throw it for a bad key or an empty account. */
export class AccountProblem extends WakeloopError {
  override name = "AccountProblem";
}

/** Throw it when a provider is down. */
export class Outage extends WakeloopError {
  override name = "Outage";
}
