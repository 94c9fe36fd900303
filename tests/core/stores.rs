//! The store suite, on every store.

mod sqlite_file {
    wakeloop::store_suite!(async |clock| {
        // The folder must outlive the store, so it goes with the test's thread.
        thread_local!(static FOLDER: tempfile::TempDir = tempfile::tempdir().unwrap());
        let path = FOLDER.with(|folder| tempfile::tempdir_in(folder).unwrap().keep().join("wakeloop.db"));
        wakeloop::store::Database::sqlite(path).await.unwrap().with_clock(clock)
    });
}

mod sqlite_memory {
    wakeloop::store_suite!(async |clock| wakeloop::store::Database::memory()
        .await
        .unwrap()
        .with_clock(clock));
}

mod a_users_own {
    wakeloop::store_suite!(async |clock| crate::own_store::OwnStore::new(clock));
}
