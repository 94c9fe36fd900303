-- Each row is a JSON document, `doc`. The other columns are derived from it, only to be searched by.
-- Times are microseconds since the Unix epoch. A flag is 1 or NULL, which keeps its partial index small.

CREATE TABLE wakeloop_entities (
    serial INTEGER PRIMARY KEY AUTOINCREMENT,
    agent  TEXT NOT NULL,
    id     TEXT NOT NULL,
    due_at INTEGER,
    doc    TEXT NOT NULL
);
CREATE UNIQUE INDEX wakeloop_entities_by_id ON wakeloop_entities (agent, id);
CREATE INDEX wakeloop_entities_due ON wakeloop_entities (agent, due_at) WHERE due_at IS NOT NULL;

CREATE TABLE wakeloop_goals (
    entity INTEGER NOT NULL,
    key    TEXT NOT NULL,
    live   INTEGER,
    doc    TEXT NOT NULL,
    PRIMARY KEY (entity, key)
);
CREATE INDEX wakeloop_goals_live ON wakeloop_goals (entity, live) WHERE live IS NOT NULL;

CREATE TABLE wakeloop_signals (
    entity   INTEGER NOT NULL,
    number   INTEGER NOT NULL,
    queue    TEXT,
    identity INTEGER,
    doc      TEXT NOT NULL,
    PRIMARY KEY (entity, number)
);
CREATE INDEX wakeloop_signals_queued ON wakeloop_signals (entity, queue, number) WHERE queue IS NOT NULL;
CREATE INDEX wakeloop_signals_by_identity ON wakeloop_signals (entity, identity) WHERE identity IS NOT NULL;

CREATE TABLE wakeloop_actions (
    entity INTEGER NOT NULL,
    number INTEGER NOT NULL,
    holds  INTEGER,
    open   INTEGER,
    doc    TEXT NOT NULL,
    PRIMARY KEY (entity, number)
);
CREATE INDEX wakeloop_actions_holding ON wakeloop_actions (entity, holds, number) WHERE holds IS NOT NULL;
CREATE INDEX wakeloop_actions_open ON wakeloop_actions (entity, open) WHERE open IS NOT NULL;

CREATE TABLE wakeloop_wakes (
    entity INTEGER NOT NULL,
    number INTEGER NOT NULL,
    doc    TEXT NOT NULL,
    detail TEXT,
    PRIMARY KEY (entity, number)
);
