"""Raw files, downloads and the cache."""
