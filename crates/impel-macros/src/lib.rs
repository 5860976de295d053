//! `kernels!()` and the derives. Use them through `impel`.
