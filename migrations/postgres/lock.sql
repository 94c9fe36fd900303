-- Runs at every boot. The lock's key is "wakeloop" in ASCII, and it ends with the transaction.
SELECT pg_advisory_xact_lock(8602274846609469296);

DO $$ BEGIN
    IF current_setting('server_encoding') NOT IN ('UTF8', 'SQL_ASCII') THEN
        RAISE 'its encoding is %, and must be UTF8', current_setting('server_encoding');
    END IF;
    -- IF NOT EXISTS would ask for the right to create tables even when there is none to create.
    IF to_regclass('wakeloop_formats') IS NULL THEN
        CREATE TABLE wakeloop_formats (format BIGINT PRIMARY KEY);
    END IF;
END $$;
