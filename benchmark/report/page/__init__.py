"""The results page, OUT/index.html: one file that opens without a server or a network."""
