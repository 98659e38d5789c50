//! State version 4, the journal and the local backend.
