//! Archives, URLs and registries in, bytes for a bundle out.
