-- Each row is a JSON document, `doc`. The other columns are derived from it, only to be searched by.
-- Times are microseconds since the Unix epoch. A column that few rows need is NULL in the others, which
-- keeps its partial index small. Queries name their indexes, so every index has a name.

CREATE TABLE wakeloop_entities (
    serial   INTEGER PRIMARY KEY AUTOINCREMENT,
    agent    TEXT NOT NULL,
    id       TEXT NOT NULL,
    due_at   INTEGER,
    troubled INTEGER,
    untold   INTEGER,
    doc      TEXT NOT NULL
);
CREATE UNIQUE INDEX wakeloop_entities_by_key ON wakeloop_entities (agent, id);
CREATE INDEX wakeloop_entities_due ON wakeloop_entities (agent, due_at) WHERE due_at IS NOT NULL;
CREATE INDEX wakeloop_entities_troubled ON wakeloop_entities ((agent || ''), id) WHERE troubled IS NOT NULL;
CREATE INDEX wakeloop_entities_untold ON wakeloop_entities ((agent || ''), id) WHERE untold IS NOT NULL;

CREATE TABLE wakeloop_goals (
    entity INTEGER NOT NULL,
    key    TEXT NOT NULL,
    live   INTEGER,
    doc    TEXT NOT NULL
);
CREATE UNIQUE INDEX wakeloop_goals_by_key ON wakeloop_goals (entity, key);
CREATE INDEX wakeloop_goals_live ON wakeloop_goals (entity, live) WHERE live IS NOT NULL;

CREATE TABLE wakeloop_signals (
    entity   INTEGER NOT NULL,
    number   INTEGER NOT NULL,
    queue    TEXT,
    identity INTEGER,
    doc      TEXT NOT NULL
);
CREATE UNIQUE INDEX wakeloop_signals_by_key ON wakeloop_signals (entity, number);
CREATE INDEX wakeloop_signals_queued ON wakeloop_signals (entity, queue, number) WHERE queue IS NOT NULL;
CREATE INDEX wakeloop_signals_by_identity ON wakeloop_signals (entity, identity) WHERE identity IS NOT NULL;

CREATE TABLE wakeloop_actions (
    entity INTEGER NOT NULL,
    number INTEGER NOT NULL,
    holds  INTEGER,
    open   TEXT,
    doc    TEXT NOT NULL
);
CREATE UNIQUE INDEX wakeloop_actions_by_key ON wakeloop_actions (entity, number);
CREATE INDEX wakeloop_actions_holding ON wakeloop_actions (entity, holds, number) WHERE holds IS NOT NULL;
CREATE INDEX wakeloop_actions_open ON wakeloop_actions (open, entity, number) WHERE open IS NOT NULL;

-- `detail` is a second document, with the long parts that reports and listings don't read.
CREATE TABLE wakeloop_wakes (
    entity INTEGER NOT NULL,
    number INTEGER NOT NULL,
    doc    TEXT NOT NULL,
    detail TEXT
);
CREATE UNIQUE INDEX wakeloop_wakes_by_key ON wakeloop_wakes (entity, number);

CREATE TABLE wakeloop_tallies (
    entity     INTEGER NOT NULL,
    key        TEXT NOT NULL,
    expires_at INTEGER NOT NULL,
    doc        TEXT NOT NULL
);
CREATE UNIQUE INDEX wakeloop_tallies_by_key ON wakeloop_tallies (entity, key);
CREATE INDEX wakeloop_tallies_expiring ON wakeloop_tallies (entity, expires_at);

CREATE TABLE wakeloop_journal (
    entity INTEGER NOT NULL,
    number INTEGER NOT NULL,
    doc    TEXT NOT NULL
);
CREATE UNIQUE INDEX wakeloop_journal_by_key ON wakeloop_journal (entity, number);

CREATE TABLE wakeloop_documents (
    entity INTEGER NOT NULL,
    key    TEXT NOT NULL,
    doc    TEXT NOT NULL
);
CREATE UNIQUE INDEX wakeloop_documents_by_key ON wakeloop_documents (entity, key);
