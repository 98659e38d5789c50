//! Block schemas, proposed values, validity checks and wire codecs.
