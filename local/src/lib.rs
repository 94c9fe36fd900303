//! Embedding and classifier models that run in the process, on the CPU.
