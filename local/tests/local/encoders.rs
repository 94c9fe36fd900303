//! The real models.
